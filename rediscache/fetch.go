package rediscache

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist"
)

var errNoRecord = errors.New("it has lost this guard's record")

// A request is the part of a Fetch that goes to one shard.
type request[V any] struct {
	names   []string
	entries []*doorlist.Shared[V] // where the answer for each name goes
}

func (m *member[V]) Fetch(ctx context.Context, ids []doorlist.ID) []doorlist.Shared[V] {
	found := make([]doorlist.Shared[V], len(ids))
	requests := map[*shard]request[V]{}
	for i, id := range ids {
		switch name, s := m.locate(id); s.standing() {
		case joining:
			found[i].Status = doorlist.SharedLoading
		case serving:
			r := requests[s]
			requests[s] = request[V]{append(r.names, name), append(r.entries, &found[i])}
		case bypassed:
		}
	}

	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	var running sync.WaitGroup
	for s, r := range requests {
		if len(requests) == 1 { // a goroutine would cost half as much as the round trip
			m.fetch(ctx, s, r)
		} else {
			running.Go(func() { m.fetch(ctx, s, r) })
		}
	}
	running.Wait()
	return found
}

// fetch leaves the request's entries as misses if the shard cannot answer.
func (m *member[V]) fetch(ctx context.Context, s *shard, r request[V]) {
	firstLease := s.leases.reserve(len(r.names))
	args := append(make([]any, 0, 3+len(r.names)), s.guard, uint64(firstLease), leaseTTL.Milliseconds())
	for _, name := range r.names {
		args = append(args, s.slot(name))
	}
	reply, err := s.run(ctx, s.fetchScript, r.names, args)
	if err == nil && len(reply) != 1+2*len(r.names) {
		err = errNoRecord
	}
	if err != nil {
		s.bypass(err)
		return
	}

	asOf, _ := strconv.ParseUint(reply[0], 10, 64) // a bad one is 0, which is before everything
	for i, entry := range r.entries {
		kind, data := reply[1+2*i], reply[2+2*i]
		ms, _ := strconv.ParseInt(kind[1:], 10, 64)
		entry.TTL, entry.AsOf = time.Duration(ms)*time.Millisecond, doorlist.Version(asOf)
		switch kind[0] {
		case 'v':
			if m.decode(data, entry) == nil {
				entry.Status = doorlist.SharedValue
			} else {
				s.backlog.add(removal{names: []string{r.names[i]}})
				s.backlog.signal()
			}
		case 'm':
			entry.Status, entry.Spelling = doorlist.SharedMarker, m.markerSpelling()
		case 'w':
			entry.Status = doorlist.SharedLoading
		case 'l':
			entry.Lease = firstLease + doorlist.Lease(i)
			s.leases.hold(entry.Lease, grant{name: r.names[i], token: data})
		}
	}
}
