//go:build unix

package rediscache_test

import (
	"strconv"
	"syscall"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
)

// Each fault comes after Redis has stored a key, and before the key changes.
func TestRedisFaultsGiveNoWrongAnswerAndHeal(t *testing.T) {
	type server = *testredis.Redis
	none := func(*testing.T, server) {}
	restart := func(t *testing.T, s server) { must(t, s.Restart(t.Context())) }
	do := func(command ...any) func(*testing.T, server) {
		return func(t *testing.T, s server) { must(t, s.Admin.Do(t.Context(), command...).Err()) }
	}
	signal := func(sig syscall.Signal) func(*testing.T, server) {
		return func(t *testing.T, s server) { must(t, s.Signal(sig)) }
	}
	for name, fault := range map[string]struct{ begin, end func(*testing.T, server) }{
		"killed":                    {func(_ *testing.T, s server) { s.Kill() }, restart},
		"hung":                      {signal(syscall.SIGSTOP), signal(syscall.SIGCONT)},
		"flushed":                   {do("FLUSHALL"), none},
		"scripts flushed":           {do("SCRIPT", "FLUSH"), none},
		"out of memory":             {do("CONFIG", "SET", "maxmemory", "1"), do("CONFIG", "SET", "maxmemory", "0")},
		"refusing writes":           {do("CONFIG", "SET", "min-replicas-to-write", "1"), do("CONFIG", "SET", "min-replicas-to-write", "0")},
		"back from an old snapshot": {do("SAVE"), restart},
		"records evicted": {none, func(t *testing.T, s server) {
			must(t, s.Admin.Del(t.Context(), s.Admin.Keys(t.Context(), "*guards").Val()...).Err())
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := startRedis(t)
			f := newFleet(t, server.URL())
			a, b := f.start(), f.start()
			during, after, forNewcomer := f.share(a, b), f.share(a, b), f.share(a, b)

			fault.begin(t, server)
			for _, key := range []string{during, after, forNewcomer} {
				f.table.Put(key, "new")
			}
			a.read(during, "new")
			b.read(during, "new")
			b.read(strconv.Itoa(rows), "row "+strconv.Itoa(rows))
			b.read(strconv.Itoa(rows+1), "")
			if name == "back from an old snapshot" {
				f.awaitRemoval(server, after, a, b)
			}

			fault.end(t, server)
			f.share(a, b)
			f.share(b, a)
			b.read(after, "new")
			c := f.start()
			f.share(a, c)
			c.read(forNewcomer, "new")
		})
	}
}

func TestCascadeVoidsEveryEntry(t *testing.T) {
	t.Parallel()
	f := newFleet(t, startRedis(t).URL())
	a, b := f.start(), f.start()
	key := f.share(a, b)
	f.table.PutUnlogged(key, "cascaded")
	b.feed.Tell(doorlist.Sink.DropValues)
	f.share(a, b)
	b.read(key, "cascaded")
}
