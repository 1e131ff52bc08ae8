package doorlist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"reflect"
	"time"
)

// Key is the type of a lookup's key: an integer, a string, 16 bytes, or for a
// composite key a struct of those, with its fields in the order of the columns.
//
// A string serves any key. An integer is then parsed strictly, so that "007" or
// "7e0" is an [ErrInvalidKey], and a composite key is spelled as by [JoinKey].
// Sixteen bytes, such as a uuid.UUID, serve a column of UUIDs, as bytes or as text.
type Key interface{ comparable }

// A LoadFunc reads the rows of up to 256 keys. A key that it omits is absent.
// A text key may come back as it is stored, rather than as it was asked for.
type LoadFunc[K Key, V any] = func(ctx context.Context, keys []K) (map[K]V, error)

// NoExpiry is the [Config.TTL] that keeps a value until its row changes or it is evicted.
const NoExpiry = time.Duration(math.MaxInt64)

// Config describes a guard. Only Source is required. A panic in one of
// its functions is logged, and in Load or Weigh it fails the lookup.
type Config[K Key, V any] struct {
	// Source is the table.
	Source Source[K]

	// Where is a condition, such as "deleted_at IS NULL", without which a row is
	// absent. It may compare the row's columns with literals, and use IS NULL, IN, AND,
	// OR and NOT. A Load must apply it too.
	Where string

	// MaxRows is the longest list that the source reads: 1,000 by default. A key that
	// has more rows is an [ErrTooManyRows].
	MaxRows int

	// Columns are those that the source reads, beside the key, if V is
	// [encoding/json.RawMessage]. "*" is all of them.
	Columns []string

	// Scan, if set, fills a value from the Columns, in their order, in place of the `db`
	// tags. target points to a V, or for a list to one of its rows. Package doorgorm sets it.
	Scan func(row Row, target any) error

	// Load reads rows. Without it the source does: into the fields of V, a struct
	// or a pointer to one, by their `db` tags or their names in snake_case. For a
	// list V is a slice of those. Callers share the values, and must not modify them.
	//
	// A Load must read the primary that Source follows, not a replica. If it joins other
	// tables, name them in DependsOn, or what it read there stays cached
	// until the TTL. If it fails on a batch, it is called on parts of it, so that a
	// bad row fails only its own key. It passes its context to any guard that it calls.
	Load LoadFunc[K, V]

	// DependsOn are the other tables of the database that Load reads, each made by
	// [ByKey] or [ByValue]. They need the same set-up as a guarded table.
	DependsOn []Dependency[V]

	// LoadTimeout bounds one call of Load. The default is 5 s.
	LoadTimeout time.Duration

	// Rules narrow the set of valid keys.
	Rules Rules

	// TTL is the longest life of a cached value: 1 hour by default, or
	// [NoExpiry]. Each value's life is cut by up to a tenth at random, and a
	// value read near its end is reloaded in the background.
	TTL time.Duration

	// ServeExpired is how long past its TTL a value is still served at once,
	// marked stale, while one load replaces it.
	ServeExpired time.Duration

	// StaleIfError is how long past its TTL a value is served, marked stale,
	// when the database cannot answer. Within its TTL it always is, unless Fresh is set.
	StaleIfError time.Duration

	// MarkerTTL is the life of a not-found marker. The default is 30 s.
	MarkerTTL time.Duration

	// CacheSize bounds the local cache: in rows, 100,000 by default, or in
	// the units of Weigh.
	CacheSize int64

	// Weigh returns the size of a value, for instance in bytes. It needs a
	// CacheSize in the same unit, and must be safe for concurrent use.
	Weigh func(key K, value V) int

	// Cache is a tier that several processes share: see package rediscache.
	Cache Cache[V]

	// Fresh makes values pass the barrier too, as "not found" does. Every lookup
	// is then linearizable, or an error: no value is ever stale. It cannot be
	// combined with MaxLag, ServeExpired or StaleIfError.
	Fresh bool

	// MaxLag trades the first promise for speed. A key is rejected with no wait
	// while a barrier that began within the last MaxLag has completed, so a new
	// row can be hidden for that long.
	MaxLag time.Duration

	// RebuildSchedule is a cron expression, such as "0 4 * * *" or "@daily", on
	// which the filter is rebuilt. It is also rebuilt whenever it needs to be.
	RebuildSchedule string

	// Equal tells the audit whether a cached value agrees with one just loaded.
	// The default is [reflect.DeepEqual]. Set it if values hold anything that
	// does not come from the table.
	Equal func(cached, loaded V) bool

	// NoAudit turns off the audit, which checks a few recent answers against
	// the database with one call of Load every 5 s. The sweep of the keys goes on.
	NoAudit bool

	// OnAlert is called when an alert fires and when it is resolved. It must
	// return promptly, and must not close the guard.
	OnAlert func(Alert)

	// Tracer records waits for the barrier, and loads: see package otel.
	Tracer Tracer

	// Logger receives changes of state and alerts. The default is [slog.Default].
	Logger *slog.Logger
}

// lookup returns how the source finds rows, if it tells.
func (c Config[K, V]) lookup() Lookup {
	if source, ok := c.Source.(Relational); ok {
		return source.Address().Lookup
	}
	return Lookup{}
}

// withDefaults checks c and fills in its zero values.
func (c Config[K, V]) withDefaults() (Config[K, V], error) {
	source, relational := c.Source.(Relational)
	switch {
	case c.Source == nil:
		return c, errors.New("a Source is required")
	case c.Load != nil && (c.Columns != nil || c.Scan != nil):
		return c, errors.New("the Columns are for the source to read: leave out either them or Load")
	case c.Load == nil && len(c.DependsOn) > 0:
		return c, errors.New("the source reads one table: DependsOn is for a Load that joins others")
	case !relational && (c.Where != "" || len(c.DependsOn) > 0):
		return c, errors.New("only the source of a SQL table takes Where or DependsOn")
	case c.Fresh && (c.MaxLag != 0 || c.ServeExpired != 0 || c.StaleIfError != 0):
		return c, errors.New("MaxLag, ServeExpired and StaleIfError allow old answers, which Fresh rules out: leave out one or the other")
	case c.MaxRows < 0 || c.MaxRows > mostRows:
		return c, fmt.Errorf("the longest list cannot have %d rows: choose from 1 to %d", c.MaxRows, mostRows)
	case c.CacheSize < 0:
		return c, fmt.Errorf("the cache size is %d: it cannot be negative", c.CacheSize)
	case c.Weigh != nil && c.CacheSize == 0:
		return c, errors.New("with Weigh, set CacheSize in the same unit")
	}
	for name, d := range map[string]time.Duration{
		"LoadTimeout": c.LoadTimeout, "TTL": c.TTL, "ServeExpired": c.ServeExpired,
		"StaleIfError": c.StaleIfError, "MarkerTTL": c.MarkerTTL, "MaxLag": c.MaxLag,
	} {
		if d < 0 {
			return c, fmt.Errorf("%s is %v: it cannot be negative", name, d)
		}
	}
	c.LoadTimeout = cmp.Or(c.LoadTimeout, 5*time.Second)
	c.TTL = min(cmp.Or(c.TTL, time.Hour), forever)
	c.MarkerTTL = min(cmp.Or(c.MarkerTTL, 30*time.Second), forever)
	c.ServeExpired = min(c.ServeExpired, forever)
	c.StaleIfError = min(c.StaleIfError, forever)
	c.MaxLag = min(c.MaxLag, forever)
	c.CacheSize = cmp.Or(c.CacheSize, 100_000)
	c.MaxRows = cmp.Or(c.MaxRows, 1000)
	if c.Where != "" {
		address := source.Address()
		address.Where = c.Where
		c.Source = source.Sibling(address)
	}
	if c.Weigh == nil {
		c.Weigh = func(K, V) int { return 1 }
		if c.lookup().Many && reflect.TypeFor[V]().Kind() == reflect.Slice && reflect.TypeFor[V]().Elem().Kind() != reflect.Uint8 {
			c.Weigh = func(_ K, rows V) int { return reflect.ValueOf(rows).Len() }
		}
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Rules.MaxLength = cmp.Or(c.Rules.MaxLength, defaultMaxKeyLength)
	return c, c.Rules.validate()
}
