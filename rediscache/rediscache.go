package rediscache

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/redis/rediscall"
	"github.com/doorlist-go/doorlist/internal/redis/redisnode"
)

const (
	// format is the version of the keys and entries, and part of every key.
	format = "v1"
	// spelledFormat is that of tables whose keys have several spellings. Their entries
	// of the first format do not say which one they were read for, so none can be trusted.
	spelledFormat = "v2"

	// clusterShards is how many hash slots a table's entries are spread over in a Cluster.
	clusterShards = 16

	// maxMarkers bounds a table's markers in Redis, at about 400 KB.
	maxMarkers = 4096
)

// Options configure a cache. The zero value is ready to use.
type Options[V any] struct {
	// Prefix begins every key. The default is "doorlist:".
	Prefix string

	// Variant names what the guard's Load reads, and is required with one. It
	// keeps apart guards that load different things, such as different columns,
	// from one table into one type. With no Load it follows from the columns.
	Variant string

	// Codec stores values. By default strings and byte slices are stored as they
	// are, a struct or a list that the source fills keeps every loaded field, and
	// anything else is JSON, which refuses a type that it would change: one with
	// unexported fields, fields tagged "-" or interfaces. A loaded field whose type has
	// unexported fields must be a driver.Valuer, or a binary or text marshaler.
	Codec Codec[V]

	// Timeout is how long a lookup waits for Redis before all lookups bypass it,
	// until it answers again. The default is 150 ms. One waiting lookup, if it has
	// no deadline, notices a cancellation only when Timeout ends.
	Timeout time.Duration

	// Logger is told when Redis is bypassed. The default is [slog.Default].
	Logger *slog.Logger
}

// New returns a cache for [doorlist.Config]. The caller closes client, after the
// guards. Any client works; a lookup is quicker if it has ContextTimeoutEnabled.
func New[V any](client redis.UniversalClient, options Options[V]) doorlist.Cache[V] {
	options.Timeout = cmp.Or(options.Timeout, 150*time.Millisecond)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	return &cache[V]{client: client, options: options}
}

type cache[V any] struct {
	client  redis.UniversalClient
	options Options[V]
}

func (c *cache[V]) Join(table doorlist.Table) (doorlist.Member[V], error) {
	if table.Variant == "" && c.options.Variant == "" {
		return nil, errors.New("a guard with its own Load needs a Variant, or Redis would mix its values with those of other Loads: " +
			`name what it reads, as in rediscache.Options{Variant: "name,price"}, or leave out Load`)
	}
	return c.join(table)
}

func (c *cache[V]) join(table doorlist.Table) (doorlist.Member[V], error) {
	prefix, err := redisnode.Prefix(c.options.Prefix)
	switch {
	case err != nil:
		return nil, err
	case c.client == nil:
		return nil, errors.New("the Redis cache has no client")
	case c.options.Timeout < 0:
		return nil, fmt.Errorf("the Redis time-out is %v: it cannot be negative", c.options.Timeout)
	}
	codec := c.options.Codec
	if codec == nil {
		if codec, err = defaultCodec[V](table.Variant != ""); err != nil {
			return nil, err
		}
	}

	shards := 1
	switch c.client.(type) {
	case *redis.ClusterClient, *redis.Ring:
		shards = clusterShards
	}
	version := format
	if table.Identify != nil {
		version = spelledFormat
	}
	scope := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d", table.Scope, table.Variant+c.options.Variant, shape(reflect.TypeFor[V]()), shards))

	l := &link{
		client: rediscall.New(c.client), guard: rand.Text()[:12], slots: maxMarkers / shards, timeout: c.options.Timeout,
		outages:      outageLog{log: c.options.Logger.With("table", table.Name)},
		removeScript: redis.NewScript(removeLua), fetchScript: redis.NewScript(fetchLua), storeScript: redis.NewScript(storeLua),
	}
	m := &member[V]{codec: codec, spelled: table.Identify != nil, timeout: c.options.Timeout}
	for i := range shards {
		m.shards = append(m.shards, newShard(l, fmt.Sprintf("%s%s:{%x:%d}:", prefix, version, scope[:10], i)))
	}
	return m, nil
}
