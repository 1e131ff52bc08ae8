package rediscache

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash/crc32"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/wait"
)

// takePause lets changes that come in a stream be removed in batches.
const takePause = 10 * time.Millisecond

// A member is one guard's access to the shards of its table.
type member[V any] struct {
	codec   Codec[V]
	spelled bool // its keys have several spellings
	timeout time.Duration
	shards  []*shard

	taking sync.Mutex // keeps the journal's changes in order on their way to the shards
}

// locate returns the name of a key in Redis, and its shard. Text is hashed, so
// that names are short and hold nobody's data.
func (m *member[V]) locate(id doorlist.ID) (string, *shard) {
	name := strconv.FormatInt(id.Int, 10)
	if id.Text != "" {
		sum := sha256.Sum256([]byte(id.Text))
		name = hex.EncodeToString(sum[:16])
	}
	return name, m.shards[int(checksum(name)>>16)%len(m.shards)]
}

func checksum(name string) uint32 { return crc32.ChecksumIEEE([]byte(name)) }

func (m *member[V]) Run(ctx context.Context, journal doorlist.Journal) {
	catchUp := func(ctx context.Context) error {
		if err := journal.CatchUp(ctx); err != nil {
			return err
		}
		return m.take(ctx, journal)
	}

	// The first Take waits for the commits from before the subscription.
	for m.take(ctx, journal) != nil {
		if wait.Sleep(ctx, heartbeat) != nil {
			return
		}
	}
	var running sync.WaitGroup
	for _, s := range m.shards {
		running.Go(func() { s.keepInStep(ctx, catchUp) })
		running.Go(func() { s.keepStoring(ctx) })
	}
	for wait.Sleep(ctx, m.pause()) == nil {
		select {
		case <-journal.Pending():
			_ = m.take(ctx, journal) // on failure the journal keeps the changes, and stays pending
		case <-ctx.Done():
		}
	}
	running.Wait()

	// No other guard will remove what this one was told by Invalidate.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), m.timeout)
	defer cancel()
	_ = m.take(ctx, journal) // with the database gone, the shards remove what they have
	for _, s := range m.shards {
		running.Go(func() { s.leave(ctx) })
	}
	running.Wait()
}

// take hands the journal's changes to the shards.
func (m *member[V]) take(ctx context.Context, journal doorlist.Journal) error {
	m.taking.Lock()
	defer m.taking.Unlock()
	changes, err := journal.Take(ctx)
	if err != nil {
		return err
	}
	cut := len(changes.IDs) - changes.Relayed
	own, relayed := m.namesByShard(changes.IDs[:cut]), m.namesByShard(changes.IDs[cut:])
	for _, s := range m.shards {
		s.backlog.push(changes, own[s], relayed[s])
	}
	return nil
}

func (m *member[V]) namesByShard(ids []doorlist.ID) map[*shard][]string {
	names := map[*shard][]string{}
	for _, id := range ids {
		name, s := m.locate(id)
		names[s] = append(names[s], name)
	}
	return names
}

// pause returns the time between two Takes. On a member each is a request to its reader.
func (m *member[V]) pause() time.Duration {
	if slices.ContainsFunc(m.shards, func(s *shard) bool { return !s.backlog.leavesToOthers() }) {
		return takePause
	}
	return memberPause
}

func (m *member[V]) Usable() bool {
	return slices.ContainsFunc(m.shards, func(s *shard) bool { return s.standing() != bypassed })
}

func (m *member[V]) Equal(a, b V) bool {
	x, errX := m.codec.Marshal(a)
	y, errY := m.codec.Marshal(b)
	if errX != nil || errY != nil {
		return false
	}
	if bytes.Equal(x, y) {
		return true
	}
	// a may have been through the codec, and b not.
	if b, errY = m.codec.Unmarshal(y); errY == nil {
		y, errY = m.codec.Marshal(b)
	}
	return errY == nil && bytes.Equal(x, y)
}
