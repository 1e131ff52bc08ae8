package rediscache

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/doorlist-go/doorlist"
)

const (
	// maxValue is the largest value that is shared, in bytes.
	maxValue = 1 << 20

	// maxTTL lets the entries of voided generations go, even with no expiry.
	maxTTL = 24 * time.Hour

	storeBatch = 256
)

// An action is what a write does with a lease. The values are those of store.lua.
type action string

const (
	storeValue  action = "v"
	storeMarker action = "m"
	renew       action = "r"
	release     action = "x"
)

type write struct {
	grant
	action action
	ttl    time.Duration
	data   []byte
}

func (m *member[V]) Store(entries []doorlist.Shared[V]) {
	writes := map[*shard][]write{}
	for _, entry := range entries {
		name, s := m.locate(entry.ID)
		g, held := s.leases.end(entry.Lease)
		if !held {
			continue
		}
		w := write{grant: g, action: release, ttl: min(entry.TTL, maxTTL)}
		switch entry.Status {
		case doorlist.SharedMarker:
			if entry.Spelling == m.markerSpelling() {
				w.action, w.data = storeMarker, []byte(strconv.Itoa(s.slot(name)))
			}
		case doorlist.SharedValue:
			if data, err := m.encode(entry); err == nil && len(data) <= maxValue {
				w.action, w.data = storeValue, data
			}
		default:
		}
		writes[s] = append(writes[s], w)
	}
	for s, batch := range writes {
		select {
		case s.writes <- batch:
		default: // Redis is too far behind, and the leases lapse
		}
	}
}

func (s *shard) keepStoring(ctx context.Context) {
	renewal := time.NewTicker(renewEvery)
	defer renewal.Stop()
	for {
		var batch []write
		select {
		case batch = <-s.writes:
			for len(batch) < storeBatch && len(s.writes) > 0 {
				batch = append(batch, <-s.writes...)
			}
		case <-renewal.C:
			batch = s.leases.renewals()
		case <-ctx.Done():
			return
		}
		for part := range slices.Chunk(batch, storeBatch) {
			if s.standing() == serving {
				s.write(ctx, part)
			}
		}
	}
}

func (s *shard) write(ctx context.Context, batch []write) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	names, args := make([]string, len(batch)), make([]any, 0, 4*len(batch))
	for i, w := range batch {
		names[i] = w.name
		args = append(args, w.token, string(w.action), max(w.ttl.Milliseconds(), 1), w.data)
	}
	if _, err := s.run(ctx, s.storeScript, names, args); err != nil {
		s.bypass(err)
	}
}
