package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/adapter/ratelimit"
	"github.com/doorlist-go/doorlist/internal/app/access"
	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/internal/app/tables"
)

// settings is what a server makes of its configuration before it opens anything.
type settings struct {
	tokens  access.Tokens
	limiter *ratelimit.Limiter
	proxies ratelimit.Proxies
	tls     *tls.Config // nil if it is off
	tables  *tables.Registry

	httpAddr, respAddr *net.TCPAddr // nil if off
}

// Check returns the error with which [Listen] would refuse c. It takes no port.
func Check(c config.Config) error {
	_, err := readSettings(c)
	return err
}

func readSettings(c config.Config) (s settings, err error) {
	read, admin, err := c.Tokens()
	if err != nil {
		return s, err
	}
	s.tokens = access.NewTokens(read, admin)
	if s.limiter, err = ratelimit.New(c.RateLimit, c.RateBurst); err != nil {
		return s, err
	}
	if s.proxies, err = ratelimit.ParseProxies(c.TrustedProxies); err != nil {
		return s, err
	}
	if s.httpAddr, err = resolve("--http", c.HTTP, s.tokens); err != nil {
		return s, err
	}
	if s.respAddr, err = resolve("--resp", c.RESP, s.tokens); err != nil {
		return s, err
	}
	if s.httpAddr != nil && s.httpAddr.Port != 0 && s.httpAddr.String() == s.respAddr.String() {
		return s, fmt.Errorf("--http and --resp are both %s: give --resp another address, or off", s.httpAddr)
	}
	if s.tls, err = loadTLS(c); err != nil {
		return s, err
	}
	served, meter := make([]*tables.Served, len(c.Tables)), tables.NewMeter()
	for i, t := range c.Tables {
		var shards []string
		for _, shard := range c.Shards(t) {
			shards = append(shards, shard.Name)
		}
		served[i] = tables.New(t.ServedName(), meter, shards...)
		served[i].Aliases, served[i].Shared, served[i].List = t.Aliases, c.Redis != "", t.Many
	}
	if s.tables, err = tables.NewRegistry(served...); err != nil {
		return s, fmt.Errorf("%w; give one of them a serve_as in the configuration file", err)
	}
	return s, nil
}

// A ShardChecker remembers the shards that it has checked, by the served name of their table.
type ShardChecker map[string][]checkedShard

type checkedShard struct {
	name  string
	table doorlist.Table
}

// Check returns the error with which [Server.Guard] would refuse a shard's
// settings, such as a column or a rule that does not fit the table. It starts
// the same guard, but on a source that neither follows nor scans.
func (checked ShardChecker) Check(ctx context.Context, c config.Config, db *database.DB, shard config.Shard) error {
	guard, err := c.Guard(shard.Table)
	if err != nil {
		return err
	}
	source := db.Source(shard.Lookup)
	table, err := source.Describe(ctx)
	if err != nil {
		return err
	}
	served := shard.Table.ServedName()
	for _, other := range checked[served] {
		if err := tables.CheckPair(table, other.table, other.name); err != nil {
			return err
		}
	}
	if shard.Name != "" {
		checked[served] = append(checked[served], checkedShard{shard.Name, table})
	}
	guard.Source, guard.Logger = idleSource{source, source, table, doorlist.NewDatabase(idleSource{})}, slog.New(slog.DiscardHandler)
	g, err := doorlist.New(ctx, guard)
	if err != nil {
		return err
	}
	return g.Close()
}

// An idleSource is the source, subscription and feed of a table that is taken to
// be empty and never to change.
type idleSource struct {
	doorlist.Reader
	doorlist.Relational
	table doorlist.Table
	db    *doorlist.Database
}

func (s idleSource) Database() *doorlist.Database { return s.db }
func (s idleSource) Table() doorlist.Table        { return s.table }

func (s idleSource) Follow(context.Context, doorlist.Sink) (doorlist.Subscription, error) {
	return s, nil
}

func (idleSource) Scan(context.Context, func([]doorlist.ID) error) error { return nil }
func (idleSource) CatchUp(context.Context) error                         { return nil }
func (idleSource) Settle(context.Context) error                          { return nil }
func (idleSource) Close()                                                {}
