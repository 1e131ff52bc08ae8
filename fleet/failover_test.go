package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/fleet"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/postgres"
)

// The member's address moves to a new primary while its reader still follows the
// old one. Then the new one becomes a standby.
func TestAMemberFailsOverAndItsPrimaryIsDemoted(t *testing.T) {
	t.Parallel()
	ctx := context.WithoutCancel(t.Context())
	node, err := testredis.StartRedis(ctx, testredis.Redis7)
	closeLater(t, node, err)
	open := func(url string) *postgres.DB {
		db, err := postgres.Open(ctx, url)
		return closeLater(t, db, err)
	}
	startServer := func() (*testserver.Postgres, deployment) {
		server, err := testserver.StartPostgres(ctx)
		closeLater(t, server, err)
		app, err := server.CreateDatabase(ctx, "shop")
		d := deployment{T: t, app: closeLater(t, app, err), redis: node.URL()}
		d.createTables()
		return server, d
	}
	old, d := startServer()
	promoted, onPromoted := startServer()
	onPromoted.exec("INSERT INTO products VALUES ('promoted', 'new')", "UPDATE products SET name = 'new'")
	owner := open(old.URL("app", old.Addr(), "shop"))
	plan, err := owner.PlanSetup(ctx, "products", "")
	testserver.Require(t, errors.Join(err, owner.Apply(ctx, plan)))
	proxy, err := testserver.NewProxy(old.Addr())
	closeLater(t, proxy, err)
	d.open = func(follows bool) func(string) fleet.Source {
		url := old.URL("reader", proxy.Addr(), "shop")
		if follows {
			url = old.URL("doorlist", old.Addr(), "shop")
		}
		return func(name string) fleet.Source { return postgres.Table[string](open(url), name, "") }
	}
	reader, member := d.start(true, "products"), d.start(false, "products")
	d.awaitLive(reader, member)

	proxy.Redirect(promoted.Addr())
	proxy.Cut()
	d.await("it loads from the new primary", member, func() bool {
		member.Invalidate("first")
		return member.Lookup(ctx, "first").Value.Name == "new"
	})
	if _, err := member.Get(ctx, "promoted"); err != nil {
		t.Errorf("a row that only the new primary has gave %v", err)
	}
	d.await("it says why it is open", member, func() bool { return strings.Contains(member.Stats().Reason, "the fleet's reader has the table") })
	onPromoted.readOwnWrites("moved", member)

	_, err = promoted.Admin.ExecContext(ctx, "DO $$ BEGIN EXECUTE format('COPY (SELECT 1) TO %L', current_setting('data_directory') || '/standby.signal'); END $$")
	testserver.Require(t, errors.Join(err, promoted.Restart(ctx)))
	d.await("it refuses the standby", member, func() bool { return member.Stats().Refused })
	if _, err := member.Get(ctx, "absent"); err == nil || errors.Is(err, doorlist.ErrNotFound) {
		t.Errorf("a key that a standby lacks gave %v", err)
	}
}

// Otherwise others would begin too, and take the server's slots.
func TestAReaderRenewsItsLeaseWhileItStarts(t *testing.T) {
	t.Parallel()
	r := newCacheRig(t)
	defer r.table.Follows.Shut()()
	f, err := fleet.New(r.redis.Admin, fleet.Options{Logger: slog.New(slog.DiscardHandler)})
	closeLater(t, f, err)
	guard, err := doorlist.New(t.Context(), doorlist.Config[string, string]{
		Source: fleet.Table(f, r.table.NewFeed()), Load: r.table.Load, Logger: slog.New(slog.DiscardHandler),
	})
	closeLater(t, guard, err)
	ends := map[string]float64{}
	eventually(t, "a lease is renewed", func() bool {
		for _, key := range r.redis.Admin.Keys(t.Context(), "*leases*").Val() {
			for _, lease := range r.redis.Admin.ZRangeWithScores(t.Context(), key, 0, -1).Val() {
				id := fmt.Sprint(lease.Member)
				if ends[id] != 0 && lease.Score > ends[id] {
					return true
				}
				ends[id] = lease.Score
			}
		}
		return false
	})
}

// After a failover of Redis, a subscription can be left on an old primary that is still up.
func TestAListenerLeavesARedisThatNobodyPublishesTo(t *testing.T) {
	t.Parallel()
	r := newCacheRig(t)
	old, err := testredis.StartRedis(t.Context(), testredis.Redis7)
	closeLater(t, old, err)
	r.start(false, "row")

	var addr atomic.Pointer[string]
	addr.Store(new(old.Addr()))
	client := redis.NewClient(&redis.Options{ConnMaxLifetime: 1, Dialer: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, *addr.Load())
	}})
	f, err := fleet.New(closeLater(t, client, nil), fleet.Options{MemberOnly: true})
	closeLater(t, f, err)
	member, err := doorlist.New(t.Context(), doorlist.Config[string, string]{
		Source: fleet.Table(f, r.table.NewFeed()), Load: r.table.Load, Logger: slog.New(slog.DiscardHandler),
	})
	closeLater(t, member, err)
	eventually(t, "it listens to the old primary", func() bool { return len(old.Admin.PubSubChannels(t.Context(), "*").Val()) > 0 })
	addr.Store(new(r.redis.Addr()))
	eventually(t, "the member is live", func() bool { return member.Stats().State == doorlist.Live })
}
