package rediscache

import (
	"context"
	_ "embed"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/internal/redis/rediscall"
)

var (
	//go:embed remove.lua
	removeLua string
	//go:embed fetch.lua
	fetchLua string
	//go:embed store.lua
	storeLua string
)

// A link is what the shards of one guard have in common.
type link struct {
	client  rediscall.Client
	guard   string // its name in the records
	slots   int    // for markers, in each shard
	timeout time.Duration
	outages outageLog

	removeScript, fetchScript, storeScript *redis.Script
}

// A shard is a guard's access to the entries in one hash slot.
type shard struct {
	*link
	prefix           string
	records, markers string // keys

	created time.Time
	state   atomic.Int32 // a standing
	leases  leases
	writes  chan []write

	done    progress // of keepInStep, then of leave
	backlog backlog
}

func newShard(l *link, prefix string) *shard {
	return &shard{
		link: l, prefix: prefix, records: prefix + "guards", markers: prefix + "absent",
		created: time.Now(), writes: make(chan []write, 1024), backlog: backlog{wake: make(chan struct{}, 1)},
	}
}

// run calls a script. Each takes the keys of the shard's records, of its markers,
// and of the named entries.
func (s *shard) run(ctx context.Context, script *redis.Script, names []string, args []any) ([]string, error) {
	keys := append(make([]string, 0, 2+len(names)), s.records, s.markers)
	for _, name := range names {
		keys = append(keys, s.prefix+name)
	}
	return s.client.Eval(ctx, script, keys, args...)
}

// slot returns the one place for name's marker. Markers overwrite each other
// there, which is what bounds them.
func (s *shard) slot(name string) int { return int(checksum(name)&0xffff) % s.slots }
