package fleet

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// A network is a Redis in memory, which can do all that a transport is allowed to.
type network struct {
	mu        sync.Mutex
	random    *rand.Rand
	weather   weather
	listeners map[*listener]bool
	leases    map[string]time.Time
	history   []posted
	// tamper, if set, replaces each frame.
	tamper func(channel string, frame []byte) []byte
}

// A weather is the chance of each fault for each frame.
type weather struct {
	lose, repeat, delay, replay float64
	leaseToAll                  bool
}

type posted struct {
	channel string
	frame   []byte
}

type listener struct {
	link     *link
	channels []string
	inbox    chan posted
}

// A link is one process's connection.
type link struct {
	*network
	cut     bool
	stalled time.Time // until when all its traffic waits, as that of a paused process
}

var errCut = errors.New("connection refused")

func newNetwork(seed uint64) *network {
	return &network{random: rand.New(rand.NewPCG(seed, 1)), listeners: map[*listener]bool{}, leases: map[string]time.Time{}}
}

func (n *network) change(edit func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit()
}

// pass waits out a stall, and fails if the link is cut.
func (l *link) pass() error {
	var until time.Time
	var cut bool
	l.change(func() { until, cut = l.stalled, l.cut })
	time.Sleep(time.Until(until))
	if cut {
		return errCut
	}
	return nil
}

func (l *link) publish(_ context.Context, channel string, frame []byte) error {
	time.Sleep(100 * time.Microsecond)
	if err := l.pass(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tamper != nil {
		frame = l.tamper(channel, slices.Clone(frame))
	}
	l.post(posted{channel, frame})
	if l.weather.replay > 0 {
		l.history = append(l.history, posted{channel, frame})
		if l.random.Float64() < l.weather.replay {
			l.post(l.history[len(l.history)-1-l.random.IntN(min(len(l.history), 200))])
		}
	}
	return nil
}

func (n *network) post(p posted) {
	for to := range n.listeners {
		if !slices.Contains(to.channels, p.channel) || n.random.Float64() < n.weather.lose {
			continue
		}
		if n.random.Float64() < n.weather.delay {
			time.AfterFunc(time.Duration(n.random.Int64N(int64(30*time.Millisecond))), func() { offer(to.inbox, p) })
			continue
		}
		offer(to.inbox, p)
		if n.random.Float64() < n.weather.repeat {
			offer(to.inbox, p)
		}
	}
}

func (l *link) listen(ctx context.Context, receive func(string, []byte), channels ...string) {
	me := &listener{l, channels, make(chan posted, 1024)}
	l.change(func() { l.listeners[me] = true })
	defer l.change(func() { delete(l.listeners, me) })
	for {
		select {
		case p := <-me.inbox:
			if l.pass() == nil {
				receive(p.channel, p.frame)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (l *link) lease(_ context.Context, id string) (held bool, err error) {
	if err := l.pass(); err != nil {
		return false, err
	}
	l.change(func() {
		maps.DeleteFunc(l.leases, func(_ string, end time.Time) bool { return time.Now().After(end) })
		_, held = l.leases[id]
		if held = held || len(l.leases) < wantedReaders; held {
			l.leases[id] = time.Now().Add(leaseLife)
		}
		held = held || l.weather.leaseToAll
	})
	return held, nil
}

func (l *link) release(_ context.Context, id string) {
	if l.pass() == nil {
		l.change(func() { delete(l.leases, id) })
	}
}
