package fleet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/doorlist-go/doorlist"
)

const (
	// followWait is how long Follow waits for a reader that has yet to follow the table.
	followWait = 3 * time.Second
	// describeEvery is how often a table with no reader is described. That is how
	// its source learns of a failover, and of a new type of key.
	describeEvery = 3 * time.Second
)

// A Source is a [doorlist.Source] of any type of key.
type Source interface {
	Database() *doorlist.Database
	Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error)
}

// Table returns a source that follows source's table through the fleet, and reads
// its rows directly. source comes from package mysql, postgres or sqlite, and all
// the tables of one Fleet from one DB. If not, [doorlist.New] fails. The result is a
// [doorlist.Relational], whose siblings are in the fleet too.
func Table(f *Fleet, source Source) Source {
	inner, ok := source.(addressable)
	if !ok {
		return unfit{source.Database(), errors.New("only a table of package mysql, postgres or sqlite can be in a fleet")}
	}
	if err := f.adopt(inner); err != nil {
		return unfit{source.Database(), err}
	}
	return &table{fleet: f, inner: inner}
}

type addressable interface {
	Source
	doorlist.Addressable
}

// An unfit source cannot be in the fleet.
type unfit struct {
	db  *doorlist.Database
	err error
}

func (u unfit) Database() *doorlist.Database { return u.db }

func (u unfit) Follow(context.Context, doorlist.Sink) (doorlist.Subscription, error) {
	return nil, u.err
}

func (unfit) Address() doorlist.Address { return doorlist.Address{} }

func (u unfit) Sibling(doorlist.Address) doorlist.Source[string] { return u }

func (u unfit) Read(context.Context, doorlist.Query, func(doorlist.Row) error) error { return u.err }

// A topic is what a member asks a reader to follow.
type topic struct {
	doorlist.Address
	// ChangesOnly spares the reader the scans and the filter.
	ChangesOnly bool `json:",omitempty"`
}

// A table is a member's source.
type table struct {
	fleet    *Fleet
	inner    addressable
	unjoined atomic.Pointer[description] // of the last Follow, if it found no reader
}

func (t *table) Database() *doorlist.Database { return t.fleet.database }

func (t *table) Address() doorlist.Address { return t.inner.Address() }

func (t *table) Sibling(a doorlist.Address) doorlist.Source[string] {
	return Table(t.fleet, t.inner.Sibling(a))
}

func (t *table) FleetStats() doorlist.FleetStats { return t.fleet.Stats() }

func (t *table) Describe(ctx context.Context) (doorlist.Table, error) { return t.inner.Describe(ctx) }

func (t *table) Read(ctx context.Context, query doorlist.Query, each func(doorlist.Row) error) error {
	reader, ok := t.inner.(doorlist.Reader)
	if !ok {
		return errors.New("this source cannot read rows: a Load function is required")
	}
	return reader.Read(ctx, query, each)
}

func (t *table) Invalidate(ids []doorlist.ID) {
	t.fleet.invalidate(topic{Address: t.Address()}, ids)
}

func (t *table) Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error) {
	sub := &subscription{source: t, topic: topic{Address: t.Address()}, outdated: make(chan struct{}, 1), swept: time.Now()}
	if guard, ok := sink.(doorlist.RelaySink); ok {
		sub.sink = guard
	} else {
		sub.sink, sub.topic.ChangesOnly = plainSink{sink}, true
	}
	ours := t.describe(ctx)
	if sub.table = ours.table; ours.err != nil {
		return nil, ours.err
	}
	if err := t.fleet.want(sub.topic); err != nil {
		return nil, err
	}
	theirs, err := sub.join(ctx)
	if err != nil {
		t.unjoined.Store(ours)
		return nil, err
	}
	// A later change to the table ends the subscription, as it does the reader's.
	t.unjoined.Store(nil)
	if sub.session.keepTo(ours.server); fingerprint(sub.table) != theirs {
		err = fmt.Errorf("the fleet's reader has the table %s, and this process has %s: "+
			"if those are different databases, give each fleet a Prefix of its own", theirs, fingerprint(sub.table))
	}
	if err != nil {
		if sub.Close(); sub.session.idle() {
			sub.session.end(err) // the other reader may be on the right server
		}
		return nil, err
	}
	return sub, nil
}

// A description is the outcome of Describe, with where and when it was made.
type description struct {
	table  doorlist.Table
	err    error
	server string
	made   time.Time
}

// describe asks the database, unless the table is only waiting for a reader.
func (t *table) describe(ctx context.Context) *description {
	if d := t.unjoined.Load(); d != nil && time.Since(d.made) < describeEvery {
		return d
	}
	for {
		d := &description{server: t.inner.Server(), made: time.Now()}
		if d.table, d.err = t.Describe(ctx); d.err != nil || d.server == t.inner.Server() {
			return d
		}
	}
}

// fingerprint is equal for two descriptions only if they are of one table, and give
// its keys the same identities. The samples would show a release that changed those.
func fingerprint(t doorlist.Table) string {
	samples := sha256.New()
	for _, key := range []string{"aZ 09~_", "a  ", "Straße", "éİΣ", "門", "😀", "007", "0189f7A2-3b4c-7d5e-8f60-123456789abc"} {
		if t.Identify != nil {
			identity, err := t.Identify(nil, sampleKey(t.Parts, key))
			if err != nil {
				identity = nil
			}
			samples.Write(appendText(nil, identity))
		}
	}
	return fmt.Sprintf("%s (key %d %d %d %q %x)", t.Scope, t.Kind, t.Parts, t.Binary, t.Fingerprint, samples.Sum(nil)[:8])
}

// sampleKey returns a key that has text in each of its parts that takes any.
func sampleKey(kinds []doorlist.Kind, text string) string {
	parts := slices.Repeat([]string{text}, max(len(kinds), 1))
	for i, kind := range kinds {
		if kind != doorlist.Text {
			parts[i] = "7"
		}
	}
	return doorlist.JoinKey(parts...)
}

// A feed is a member's barrier.
type feed struct{ fleet *Fleet }

func (f feed) CatchUp(ctx context.Context) error {
	s := f.fleet.session.Load()
	if s == nil || s.idle() {
		return nil
	}
	_, err := s.ask(ctx, message{kind: askCatchUp, n: flag(f.fleet.database.Looping())}, nil)
	if s.keepTo(f.fleet.origin.Server()); s.ctx.Err() != nil {
		return nil // every sink has been told of its loss, which is all that a barrier then promises
	}
	return err
}

func (f feed) Settle(ctx context.Context) error {
	s := f.fleet.session.Load()
	if s == nil {
		return errNoReader
	}
	_, err := s.ask(ctx, message{kind: askSettle}, nil)
	return err
}
