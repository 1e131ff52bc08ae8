package announce

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/adapter/keyid"
)

// Config describes a [Table]. Name and Keys are required.
type Config[K doorlist.Key] struct {
	// Name is the same in every process, and differs between a store's tables.
	Name string

	// Keys passes emit every key that is in the table throughout the call, in
	// any order, and may pass others. It must see every commit that returned
	// before the call, so it reads the primary, as the guard's Load does. It
	// returns the first error of emit, which is safe for concurrent use and
	// does not keep the slice.
	Keys func(ctx context.Context, emit func(keys ...K) error) error

	// Fold maps all the spellings of a string key that the store finds equal to
	// one, as [strings.ToLower] does for a store that ignores case. With none,
	// keys are equal when their bytes are.
	//
	// A release may change it, and run beside the one before. [NewTable] tries it
	// on every character up to U+FFFF and on keys of common shapes. If an answer
	// differs, the table gets new entries in a shared cache, and a shared filter is
	// rebuilt, again at each write by the old release. A change that shows on none
	// of those strings, such as a rule for one domain, is not noticed: then call
	// [Table.Rescan] after the rollout, and change the cache's Variant.
	Fold func(key string) string

	// Filter, if set, is shared by the fleet in place of a filter in each
	// guard. Set it in every process that writes.
	Filter Filter
}

// A Table is a [doorlist.Source], and announces the writes to it. A process
// that only writes needs no guard. It is safe for concurrent use.
type Table[K doorlist.Key] struct {
	store  *Store
	config Config[K]
	scope  string
	filter string // the name of config.Filter, and of the fold that its keys have been through
}

// NewTable returns a table of store. It makes no request.
func NewTable[K doorlist.Key](store *Store, config Config[K]) (*Table[K], error) {
	switch {
	case config.Name == "":
		return nil, errors.New("describe a table: it needs a Name")
	case config.Keys == nil:
		return nil, fmt.Errorf("describe table %s: it needs Keys, a function that lists them", config.Name)
	case config.Fold != nil && keyid.Kind[K]() != doorlist.Text:
		return nil, fmt.Errorf("describe table %s: an integer key has one spelling: remove Fold", config.Name)
	case config.Filter != nil && config.Filter.Kind() != keyid.Kind[K]():
		return nil, fmt.Errorf("describe table %s: give its Filter the table's key type", config.Name)
	}
	folded := fold(config.Fold).fingerprint()
	t := &Table[K]{store: store, config: config, scope: "announce:" + store.scope + "/" + config.Name + folded}
	if config.Filter != nil {
		t.filter = config.Filter.Name() + folded
	}
	return t, nil
}

// Database implements [doorlist.Source].
func (t *Table[K]) Database() *doorlist.Database { return t.store.db }

// Follow implements [doorlist.Source].
func (t *Table[K]) Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error) {
	f, err := t.follow(ctx, sink)
	if err != nil {
		return nil, fmt.Errorf("follow table %s: %w", t.config.Name, err)
	}
	t.store.listen()
	return &subscription[K]{table: t, follower: f}, nil
}

func (t *Table[K]) follow(ctx context.Context, sink doorlist.Sink) (*follower, error) {
	// This makes the filter the one in use, even if nobody has written yet.
	if t.config.Filter != nil {
		if err := t.store.announce(ctx, t.announcement(End, nil)); err != nil {
			return nil, err
		}
	}
	if err := t.store.catchUp(ctx); err != nil {
		return nil, err
	}
	return t.store.state.follow(t.config.Name, t.filter, t.config.Fold, sink)
}

func (t *Table[K]) announcement(op Op, ids []doorlist.ID) Announcement {
	return Announcement{Op: op, ID: rand.Text(), Table: t.config.Name, Keys: ids, Filter: t.filter}
}
