package redisfilter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/announce"
	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/internal/adapter/keyid"
	"github.com/doorlist-go/doorlist/internal/redis/rediscall"
	"github.com/doorlist-go/doorlist/internal/redis/redisnode"
)

// ErrUnbuilt is wrapped by the errors of a filter that cannot answer "no" until
// it is rebuilt. Other errors pass when Redis is back.
var ErrUnbuilt = announce.ErrUnbuilt

// Kind is the way that a filter is stored.
type Kind string

// The kinds.
const (
	// Bloom is a Bloom filter on plain bitmaps. It needs no module.
	Bloom Kind = "bloom"
	// Exact is a bit for each integer, with no false positives, for dense ids.
	// An id far from all others can cost 64 KiB, so a build refuses ids that need
	// more than both 64 MiB and 16 bytes for each key of [Options.Capacity].
	Exact Kind = "exact"
	// RedisBloom is one scaling filter of that module: see [HasRedisBloom]. It
	// lives on one node, and takes a rate up to 0.05 and a capacity up to 2^30.
	RedisBloom Kind = "redisbloom"
)

// Options configure a [Filter].
type Options struct {
	// Kind is [Bloom] by default. [Exact] and [RedisBloom] have limits of their own.
	Kind Kind
	// Capacity is the number of keys that a build makes room for, 1,000,000 by
	// default. If the last build found more, the next makes room for 1.5 times those.
	Capacity uint64
	// Rate is the share of absent keys that pass at capacity, 0.001 by default.
	Rate float64
	// Prefix begins every key. The default is "doorlist:".
	Prefix string
}

// A Filter is a set of keys in Redis. It is safe for concurrent use, and any
// number of processes can share it. An integer is hashed as its decimal
// spelling, so 42 and "42" are one key.
type Filter[K doorlist.Key] struct{ *core }

// New returns the filter with the given name, which may not exist yet. It makes
// no request, and the caller closes client.
//
// The client is that of one server, Sentinel or a Cluster. An ACL user needs
// INFO, by which a failover is noticed.
func New[K doorlist.Key](client redis.UniversalClient, name string, options Options) (*Filter[K], error) {
	prefix, err := redisnode.Prefix(options.Prefix)
	options = Options{cmp.Or(options.Kind, Bloom), cmp.Or(options.Capacity, 1_000_000), cmp.Or(options.Rate, 0.001), prefix}
	c := &core{name: name, kind: keyid.Kind[K](), options: options}
	if err := errors.Join(err, c.validate(), redisnode.CheckClient(client)); err != nil {
		return nil, c.explain("configure", err)
	}
	if options.Kind == RedisBloom {
		c.backend = newModule(rediscall.New(client), name, c.kind, options)
	} else {
		c.backend = newBitmaps(rediscall.New(client), name, c.kind, options)
	}
	c.lookups.request = c.backend.has
	c.adds.request = func(ctx context.Context, _ string, ids []doorlist.ID, _ []bool) error { return c.backend.add(ctx, ids) }
	return &Filter[K]{c}, nil
}

func (c *core) validate() error {
	switch o := c.options; {
	case c.name == "" || strings.ContainsAny(c.name, "{}"):
		return errors.New("the name cannot be empty or hold a brace")
	case o.Kind != Bloom && o.Kind != Exact && o.Kind != RedisBloom:
		return fmt.Errorf("there is no kind %q: use Bloom, Exact or RedisBloom", o.Kind)
	case o.Kind == Exact && c.kind == doorlist.Text:
		return errors.New("an exact filter holds only integers: use kind Bloom")
	case o.Kind == RedisBloom && (o.Rate > maxModuleRate || o.Capacity > maxModuleCapacity):
		return fmt.Errorf("kind RedisBloom takes a rate up to %v, and a capacity up to %d", maxModuleRate, maxModuleCapacity)
	}
	_, err := bloom.Plan{Capacity: c.options.Capacity, Rate: c.options.Rate}.Layout()
	return err
}

// Has reports whether key may have been added. With an error it is true.
// Concurrent calls share round trips. As in go-redis, ctx's deadline ends the
// wait for a reply, but its cancellation may not. A call of under 256 keys
// gives up after 3 s.
func (f *Filter[K]) Has(ctx context.Context, key K) (bool, error) {
	var maybe [1]bool
	var id [1]doorlist.ID
	err := f.has(ctx, anyLabel, keyid.Append(id[:0], key), maybe[:])
	return maybe[0], err
}

// HasMany sets maybe[i] to Has(keys[i]), in one round trip for up to 4,096
// keys. With an error all are true.
func (f *Filter[K]) HasMany(ctx context.Context, keys []K, maybe []bool) error {
	return f.has(ctx, anyLabel, keyid.Append(nil, keys...), maybe[:len(keys)])
}

// Add adds keys to the filter, and to the one being built, in one round trip
// for up to 4,096 keys. It never creates the filter or a part of it that is
// missing: the error then wraps [ErrUnbuilt].
//
// Call it after a row's commit, or a rebuild that runs in between would lose
// the key. To leave no moment at which the row is hidden, use package announce.
func (f *Filter[K]) Add(ctx context.Context, keys ...K) error {
	return f.add(ctx, keyid.Append(nil, keys...))
}

// Rebuild builds a new filter from the keys that list passes to emit, and swaps
// it in at one instant. The old one answers meanwhile, and stays if the build
// fails. No add is lost that begins after list is called. emit is safe for
// concurrent use.
//
// It waits for any other build to end. The bits are put together in this
// process's memory, except those of kind RedisBloom.
func (f *Filter[K]) Rebuild(ctx context.Context, list func(ctx context.Context, emit func(keys ...K) error) error) error {
	_, err := f.rebuild(ctx, anyLabel, true, func(ctx context.Context, emit func([]doorlist.ID) error) error {
		var mu sync.Mutex
		var ids []doorlist.ID
		return list(ctx, func(keys ...K) error {
			mu.Lock()
			defer mu.Unlock()
			ids = keyid.Append(ids[:0], keys...)
			return emit(ids)
		})
	})
	return f.explain("rebuild", err)
}

// Info describes a filter.
type Info struct {
	Kind Kind
	// Capacity is zero for a filter that is exact or was pushed.
	Capacity uint64
	// Keys is the number that the last build was given. RedisBloom counts adds too.
	Keys uint64
	// Bytes is the size of the filter's bits.
	Bytes uint64
}

// Info checks that every part of the filter is there, and describes it.
func (f *Filter[K]) Info(ctx context.Context) (Info, error) {
	info, err := f.backend.inspect(ctx, anyLabel)
	return info, f.explain("check", err)
}

// Delete removes the filter from Redis.
func (f *Filter[K]) Delete(ctx context.Context) error {
	return f.explain("delete", f.backend.remove(ctx))
}

// Shared returns the filter for [announce.Config.Filter] of a table with the
// same key type. The guards then build it; call neither Add nor Rebuild.
func (f *Filter[K]) Shared() announce.Filter { return shared{f.core} }
