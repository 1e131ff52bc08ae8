package redisfilter_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/announce"
	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/doorlisttest"
	at "github.com/doorlist-go/doorlist/internal/testing/announcetest"
	"github.com/doorlist-go/doorlist/redisfilter"
	"github.com/doorlist-go/doorlist/setup"
)

const old, fresh, absent = 1, 2, 3

// A fleet shares a feed and a filter, both named after the test.
type fleet[K doorlist.Key] struct {
	feedURL, filterURL string
	options            redisfilter.Options
	rows               *at.Rows[K]
}

func newFleet[K doorlist.Key](t *testing.T, feedURL, filterURL string, kind redisfilter.Kind) fleet[K] {
	at.EndLeases(t, at.Feed(t, feedURL, t.Name()))
	return fleet[K]{feedURL, filterURL, redisfilter.Options{Kind: kind, Capacity: 1000}, &at.Rows[K]{}}
}

func (f fleet[K]) filter(t *testing.T) *redisfilter.Filter[K] {
	filter, err := redisfilter.New[K](at.Client(t, f.filterURL), t.Name(), f.options)
	at.Must(t, err)
	return filter
}

func (f fleet[K]) join(t *testing.T) at.Process[K] {
	return at.Start(t, f.rows, announce.Options{Feed: at.Feed(t, f.feedURL, t.Name())}, announce.Config[K]{Filter: f.filter(t).Shared()})
}

func conform[K doorlist.Key](t *testing.T, feedURL, filterURL string, kind redisfilter.Kind, key func(int) K) {
	doorlisttest.Run(t, doorlisttest.Suite[K]{Key: key, NewStore: func(t *testing.T) doorlisttest.Store[K] {
		f := newFleet[K](t, feedURL, filterURL, kind)
		return f.join(t).Conform(f.join(t))
	}})
}

func TestConformance(t *testing.T) {
	t.Parallel()
	text := func(n int) string { return "user-" + strconv.Itoa(n) }
	t.Run("Bloom on Valkey with TLS and an ACL user", func(t *testing.T) {
		t.Parallel()
		url := at.RestrictedValkey(t)
		conform(t, url, url, redisfilter.Bloom, text)
	})
	t.Run("Exact on a Cluster over RESP2", func(t *testing.T) {
		t.Parallel()
		url := at.Cluster(t).URL() + "&protocol=2"
		conform(t, url, url, redisfilter.Exact, func(n int) int { return 997 * n })
	})
	t.Run("RedisBloom", func(t *testing.T) {
		t.Parallel()
		conform(t, at.Redis(t).URL(), serveBF(t), redisfilter.RedisBloom, text)
	})
}

// eachFleet runs a test for each kind, on a table that holds old. The feed has
// a server of its own, so that the filter alone can be damaged.
func eachFleet(t *testing.T, test func(*testing.T, fleet[int])) {
	eachKind(t, func(t *testing.T, url string, kind redisfilter.Kind) {
		f := newFleet[int](t, at.Redis(t).URL(), url, kind)
		f.rows.Put("old", old)
		test(t, f)
	})
}

func TestFleetScansOnceAndRepairsItsFilter(t *testing.T) {
	eachFleet(t, func(t *testing.T, f fleet[int]) {
		writer, first, second := f.join(t), f.join(t).Guard(t), f.join(t).Guard(t)
		at.Must(t, at.Client(t, f.filterURL).FlushAll(t.Context()).Err())
		at.Must(t, writer.Write(t.Context(), fresh, f.rows.Set("new", fresh)))
		first.AwaitRejecting(absent, old, fresh)
		second.AwaitRejecting(absent, old, fresh)
		if scans := f.rows.Scans(); scans != 2 {
			t.Errorf("%d scans, want one to build and one to repair", scans)
		}
	})
}

func TestPendingWritesSurviveARebuild(t *testing.T) {
	eachFleet(t, func(t *testing.T, f fleet[int]) {
		writer, g := f.join(t), f.join(t).Guard(t)
		writer.Hang(t, fresh)
		at.Must(t, g.Rebuild(t.Context()))
		f.rows.Put("new", fresh)
		g.AwaitRejecting(absent, fresh)

		writer.Hang(t)
		f.rows.Put("new", 9)
		g.Expect(9, "new")
		at.EndLeases(t, at.Feed(t, f.feedURL, t.Name()))
		f.join(t).Guard(t).AwaitRejecting(absent, fresh, 9)
		g.AwaitRejecting(absent, fresh, 9)
	})
}

func TestWriterWithNoFilterHidesNothing(t *testing.T) {
	eachFleet(t, func(t *testing.T, f fleet[int]) {
		g := f.join(t).Guard(t)
		writer := at.Start(t, f.rows, announce.Options{Feed: at.Feed(t, f.feedURL, t.Name())}, announce.Config[int]{})
		at.Must(t, writer.Write(t.Context(), fresh, f.rows.Set("new", fresh)))
		g.AwaitRejecting(absent, fresh)
	})
}

// interrupted is a feed on which another process writes just after each announcement.
type interrupted struct {
	announce.Feed
	write func()
}

func (f interrupted) Announce(ctx context.Context, announcements ...announce.Announcement) error {
	defer f.write()
	return f.Feed.Announce(ctx, announcements...)
}

func TestGuardThatJoinsAmidWritersWithNoFilterHidesNothing(t *testing.T) {
	t.Parallel()
	url := at.Redis(t).URL()
	f, feed := newFleet[int](t, url, url, redisfilter.Bloom), at.Feed(t, url, t.Name())
	writer := at.Start(t, f.rows, announce.Options{Feed: feed}, announce.Config[int]{})
	write := func(key int) { at.Must(t, writer.Write(t.Context(), key, f.rows.Set("row", key))) }
	options := announce.Options{Feed: interrupted{feed, sync.OnceFunc(func() { write(old) })}}
	g := at.Start(t, f.rows, options, announce.Config[int]{Filter: f.filter(t).Shared()}).Guard(t)
	write(fresh)
	g.AwaitRejecting(absent, old, fresh)
}

func TestWriteIsNotMadeIfTheFilterCannotBeTold(t *testing.T) {
	t.Parallel()
	server := at.Redis(t)
	f := newFleet[int](t, at.Redis(t).URL(), server.URL(), redisfilter.Bloom)
	writer, g := f.join(t), f.join(t).Guard(t)
	at.Must(t, server.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())
	if err := writer.Write(t.Context(), fresh, f.rows.Set("new", fresh)); err == nil {
		t.Error("the write succeeded")
	}
	g.Expect(fresh, "")

	// An insert has committed by the time that its key is known.
	_, err := writer.Insert(t.Context(), func(context.Context) (int, error) { f.rows.Put("new", 9); return 9, nil })
	at.Must(t, err)
	g.Expect(9, "new")
}

func TestGuardBringsAPushedFilterUpToDate(t *testing.T) {
	t.Parallel()
	url := at.Redis(t).URL()
	f := newFleet[int](t, url, url, redisfilter.Bloom)
	f.rows.Put("row", old, fresh)
	g := f.join(t).Guard(t)

	built, err := bloom.New(1000, 0.001)
	at.Must(t, err)
	built.AddStrings([]string{strconv.Itoa(old), "9"})
	at.Must(t, f.filter(t).Push(t.Context(), built, redisfilter.AsText))
	g.AwaitRejecting(absent, old, fresh, 9)
}

func TestCheck(t *testing.T) {
	t.Parallel()
	ctx, server, evicting := t.Context(), at.Redis(t), at.Redis(t, "--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru")
	replica := at.Replica(t, evicting)
	fenced := at.Redis(t, "--min-replicas-to-write", "1")
	at.Replica(t, fenced)
	restricted, err := server.AddUser(ctx, "app", "hunter2", "-@scripting")
	at.Must(t, err)

	for url, want := range map[string][]string{
		server.URL():           nil,
		fenced.URL():           nil,
		at.RestrictedValkey(t): nil,
		restricted:             {"Redis rights", "Redis scripts"},
		evicting.URL():         {"Redis eviction", "Redis replicas"},
		replica.URL():          {"Redis server"},
		strings.Replace(restricted, "app", "nobody", 1): {"Redis connection"},
	} {
		var got []string
		findings := redisfilter.Check(ctx, at.Client(t, url))
		for _, f := range findings {
			if f.Severity != setup.OK && f.Fix != "" && !strings.Contains(f.Detail, "hunter2") {
				got = append(got, f.Check)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: want trouble in %v, got %+v", url, want, findings)
		}
	}
	for url, want := range map[string]bool{restricted: false, serveBF(t): true} {
		if got, err := redisfilter.HasRedisBloom(ctx, at.Client(t, url)); got != want || err != nil {
			t.Errorf("HasRedisBloom = %v, %v, want %v", got, err, want)
		}
	}
}
