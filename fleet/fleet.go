package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/redis/redisnode"
)

const (
	roleReader, roleMember = "reader", "member"

	handover = 10 * time.Second
)

// Options configure a process's part in a fleet. The zero value is ready to use.
type Options struct {
	// Prefix begins every key and channel. The default is "doorlist:". Databases
	// of the same name on different servers need different ones.
	Prefix string

	// MemberOnly keeps this process from becoming a reader. One whose account
	// cannot follow the database finds that out by itself.
	MemberOnly bool

	// Logger receives changes of role. The default is [slog.Default].
	Logger *slog.Logger
}

// A Fleet is one process's part in the fleet of one database. It is safe for concurrent use.
type Fleet struct {
	id         string
	memberOnly bool
	log        *slog.Logger
	connect    func(database string) transport
	ctx        context.Context
	cancel     context.CancelFunc
	workers    sync.WaitGroup

	// These are set by the first table.
	transport transport
	origin    addressable
	database  *doorlist.Database

	reader        atomic.Pointer[reader]  // nil on a member
	session       atomic.Pointer[session] // nil with no reader
	wake          chan struct{}           // when there may be a session to end or begin
	hints         chan message
	invalidations atomic.Uint64 // the number of the last

	mu      sync.Mutex
	wanted  []topic
	beacons map[string]standing
	alone   time.Time // since when there has been no session
	// These say why there may be no reader: this process cannot follow, or cannot use Redis.
	cannotRead, cannotLease, cannotPublish error
}

// New returns a fleet for [Table]. It makes no request, and Redis may be down.
// Close the guards first, then the fleet, then client and the database.
func New(client redis.UniversalClient, options Options) (*Fleet, error) {
	if client == nil {
		return nil, errors.New("a fleet needs a Redis client")
	}
	prefix, err := redisnode.Prefix(options.Prefix)
	if err != nil {
		return nil, err
	}
	return newFleet(func(database string) transport { return newRedisTransport(client, prefix, database) }, options), nil
}

func newFleet(connect func(database string) transport, options Options) *Fleet {
	host, _ := os.Hostname() // it only helps a person to tell processes apart
	f := &Fleet{
		id: host + "-" + rand.Text()[:12], memberOnly: options.MemberOnly, log: cmp.Or(options.Logger, slog.Default()), connect: connect,
		wake: make(chan struct{}, 1), hints: make(chan message, maxHints),
		beacons: map[string]standing{},
	}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	return f
}

// adopt makes source's database the fleet's, if it has none yet.
func (f *Fleet) adopt(source addressable) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.origin == nil {
		f.origin, f.transport = source, f.connect(source.Address().Database)
		f.database = source.Database().Relayed(feed{f})
	}
	if f.origin.Database() != source.Database() {
		return errors.New("a Fleet serves the tables of one DB: make another for this one")
	}
	return nil
}

// want names a topic to the readers. The first starts the fleet's work. It waits
// for Follow, since a source may only serve to make its siblings.
func (f *Fleet) want(t topic) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() != nil {
		return errClosed
	}
	if len(f.wanted) == 0 {
		f.alone = time.Now()
		receive := each(f.receiveBeacon)
		f.workers.Go(func() { f.transport.listen(f.ctx, func(_ string, b []byte) { receive(b) }, toAll) })
		f.workers.Go(f.attend)
		f.workers.Go(f.speak)
		if !f.memberOnly {
			f.workers.Go(f.campaign)
		}
	}
	if !slices.Contains(f.wanted, t) {
		f.wanted = append(f.wanted, t)
	}
	return nil
}

func (f *Fleet) topics() []topic {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.wanted)
}

// Stats returns this process's place in the fleet. It is also in each guard's Stats.
func (f *Fleet) Stats() doorlist.FleetStats {
	stats := doorlist.FleetStats{Role: roleMember, ID: f.id, Size: 1}
	if f.reader.Load() != nil {
		stats.Role = roleReader
	}
	if s := f.session.Load(); s != nil && s.ctx.Err() == nil {
		stats.Reader, _, _ = strings.Cut(s.reader, "/")
	}
	for _, s := range f.readers() {
		stats.Readers, stats.Size = stats.Readers+int(flag(s.following())), max(stats.Size, s.Size)
	}
	return stats
}

// Close leaves the fleet. If this process is a reader, its members move to the
// other, for whose scans it waits up to 10 s. Any guard that still runs is then open.
func (f *Fleet) Close() error {
	for end := time.Now().Add(handover); f.awaitsSuccessor() && time.Now().Before(end); {
		time.Sleep(tick / 2)
	}
	f.mu.Lock()
	f.cancel()
	f.mu.Unlock()
	f.workers.Wait()
	return nil
}
