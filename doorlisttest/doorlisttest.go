// Package doorlisttest checks that a [doorlist.Source] keeps a guard's promises.
// Every source in this module passes it; run it on your own with [Run]:
//
//	func TestConformance(t *testing.T) {
//		doorlisttest.Run(t, doorlisttest.Suite[int64]{
//			Key: func(n int) int64 { return int64(n) },
//			NewStore: func(t *testing.T) doorlisttest.Store[int64] {
//				db, source := newTable(t) // yours: CREATE TABLE t (k BIGINT PRIMARY KEY, v TEXT)
//				return doorlisttest.SQLStore(source, doorlisttest.SQLTable{Name: "t", Reader: db, Writer: db})
//			},
//		})
//	}
//
// [RunLookups] checks composite keys, lists and row filters.
//
// The suite writes to a store while real guards follow it, and compares their
// answers with what it wrote. It assumes no SQL, and times nothing: it waits up
// to a minute for whatever must happen eventually.
package doorlisttest

import (
	"context"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
)

// A Store is a table of string values, with the means to write to it. Each
// function returns once its write has committed, and is safe for concurrent use.
type Store[K doorlist.Key] struct {
	// Source is the source under test. Several guards may follow it at once.
	Source doorlist.Source[K]
	// Load reads values.
	Load doorlist.LoadFunc[K, string]

	// Insert adds up to 500 new keys with the same value, in one commit if it can.
	Insert func(ctx context.Context, value string, keys ...K) error
	// Update changes the value of a key that exists.
	Update func(ctx context.Context, key K, value string) error
	// Delete removes a key that exists.
	Delete func(ctx context.Context, key K) error
	// Rename moves a value to a new key. It is nil if the store cannot.
	Rename func(ctx context.Context, from, to K) error
}

// A Suite describes the source to check.
type Suite[K doorlist.Key] struct {
	// NewStore returns an empty store, which it cleans up with t.Cleanup.
	NewStore func(t *testing.T) Store[K]

	// Key returns a different key for each n from 0 to a million.
	Key func(n int) K

	// Respell, if set, returns another spelling that the store finds equal to a
	// key, such as its upper case.
	Respell func(key K) K
}

// Run runs each check as a subtest, on a store of its own.
func Run[K doorlist.Key](t *testing.T, suite Suite[K]) {
	t.Helper()
	for _, c := range checks[K]() {
		t.Run(c.name, func(t *testing.T) {
			if err := c.runOn(t.Context(), suite, suite.NewStore(t), time.Minute); err != nil {
				t.Fatal(err)
			}
		})
	}
}
