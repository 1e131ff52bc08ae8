package doorlist_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

// A shardServer is one feed for several tables.
type shardServer struct {
	feeds    []*faketable.Feed
	database *doorlist.Database
}

func (s *shardServer) CatchUp(ctx context.Context) (err error) {
	for _, feed := range s.feeds {
		err = errors.Join(err, feed.CatchUp(ctx))
	}
	return err
}

func (*shardServer) Settle(context.Context) error { return nil }

type shardSource struct {
	*faketable.Feed
	server *shardServer
	many   bool
}

func (s shardSource) Database() *doorlist.Database { return s.server.database }

func (s shardSource) Address() doorlist.Address {
	return doorlist.Address{Lookup: doorlist.Lookup{Table: "things", Many: s.many}}
}

// A shardLayout describes shards that are empty at first.
type shardLayout struct {
	servers, tablesEach int
	many                bool
	newTable            func(shard int) *faketable.Table // by default, of integers
	configure           func(shard int, c *doorlist.Config[string, json.RawMessage])
}

type shardFixture struct {
	*doorlist.Shards[string, json.RawMessage]
	t      *testing.T
	tables []*faketable.Table
	// beforeLoad runs in each Load of a shard, before it reads.
	beforeLoad [16]func()
}

func (l shardLayout) start(t *testing.T) *shardFixture {
	t.Helper()
	f := &shardFixture{t: t}
	var sources []shardSource
	for range l.servers {
		server := &shardServer{}
		server.database = doorlist.NewDatabase(server)
		for range l.tablesEach {
			table := faketable.Integers(0)
			if l.newTable != nil {
				table = l.newTable(len(f.tables))
			}
			feed := table.NewFeed()
			f.tables, server.feeds = append(f.tables, table), append(server.feeds, feed)
			sources = append(sources, shardSource{feed, server, l.many})
		}
	}
	var guards []*doorlist.Guard[string, json.RawMessage]
	for i, source := range sources {
		c := doorlist.Config[string, json.RawMessage]{Source: source, Logger: slog.New(slog.DiscardHandler)}
		c.Load = func(ctx context.Context, keys []string) (map[string]json.RawMessage, error) {
			if f.beforeLoad[i] != nil {
				f.beforeLoad[i]()
			}
			rows, err := f.tables[i].Load(ctx, keys)
			values := map[string]json.RawMessage{}
			for key, row := range rows {
				values[key] = json.RawMessage(row)
			}
			return values, err
		}
		if l.configure != nil {
			l.configure(i, &c)
		}
		g, err := doorlist.New(t.Context(), c)
		f.must(err)
		guards = append(guards, g)
	}
	var err error
	f.Shards, err = doorlist.NewShards(guards...)
	f.must(err)
	t.Cleanup(func() { f.must(f.Close()) })
	f.must(f.Ready(t.Context()))
	return f
}

func (l shardLayout) stage(t *testing.T, test func(t *testing.T, f *shardFixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, l.start(t)) })
}

func (f *shardFixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// begin starts a lookup, and returns once it has ended or is waiting.
func (f *shardFixture) begin(key string) <-chan doorlist.Result[json.RawMessage] {
	done := make(chan doorlist.Result[json.RawMessage], 1)
	go func() { done <- f.Lookup(f.t.Context(), key) }()
	synctest.Wait()
	return done
}

func (f *shardFixture) expect(key string, want result) {
	f.t.Helper()
	f.check(f.Lookup(f.t.Context(), key), want)
}

func (f *shardFixture) check(got doorlist.Result[json.RawMessage], want result) {
	f.t.Helper()
	(&fixture{t: f.t}).check(result{Value: string(got.Value), Err: got.Err, Tier: got.Tier, Stale: got.Stale}, want)
}

// leaveInFilter makes a shard's filter say "maybe" for a key that has no row.
func (f *shardFixture) leaveInFilter(shard int, key string) {
	f.tables[shard].Put(key, "0")
	f.tables[shard].Delete(key)
	f.must(f.Sync(f.t.Context()))
}

// move takes a row of key 7 from the first shard to the second.
func (f *shardFixture) move(row string) {
	f.tables[1].Put("7", row)
	f.tables[0].Delete("7")
}

func (f *shardFixture) loads() (n int) {
	for _, table := range f.tables {
		n += table.Loads.Calls()
	}
	return n
}

func (f *shardFixture) answers() (n uint64) {
	for _, g := range f.Guards() {
		for _, count := range g.Stats().Answers {
			n += count
		}
	}
	return n
}
