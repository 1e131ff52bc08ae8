package redisfeed_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/announce"
	at "github.com/doorlist-go/doorlist/internal/testing/announcetest"
	"github.com/doorlist-go/doorlist/redisfeed"
)

func TestRingIsRefused(t *testing.T) {
	ring := redis.NewRing(&redis.RingOptions{})
	defer ring.Close()
	if _, err := redisfeed.New(ring, "shop"); err == nil || !strings.Contains(err.Error(), "NewClusterClient") {
		t.Errorf("New = %v", err)
	}
}

// Each announcement is recorded twice at once, and a third time after its write has ended, in the wrong order.
func TestRepeatedAnnouncementsHideNothing(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), at.Redis(t)
	other, g := fleet(t, server.URL())
	var last atomic.Value // of string
	var requests []string
	feed, err := redisfeed.New(at.LossyClient(t, server.Addr(), func(request, _ string) bool {
		lose := strings.Contains(request, streamKey) && last.Swap(request) != request
		if lose {
			requests = append(requests, request)
		}
		return lose
	}), "shop")
	at.Must(t, err)
	writer := at.Start(t, other.Rows, announce.Options{Feed: feed}, announce.Config[int]{})
	at.Must(t, writer.Write(ctx, fresh, writer.Rows.Set("new", fresh)))
	g.Expect(fresh, "new")
	for _, request := range slices.Backward(requests) {
		at.Must(t, server.Replay(ctx, request))
	}
	at.Must(t, writer.Write(ctx, fresh, writer.Rows.Set("newer", fresh)))
	g.AwaitRejecting(absent, old, fresh)
	g.Expect(fresh, "newer")
	at.EndLeases(t, at.Feed(t, server.URL(), "shop"))
	if g.Expect(fresh, "newer"); len(requests) < 4 {
		t.Errorf("only %d replies were lost", len(requests))
	}
}

func TestSlotMigration(t *testing.T) {
	t.Parallel()
	ctx, cluster := t.Context(), at.Cluster(t)
	writer, g := fleet(t, cluster.URL())
	at.Must(t, writer.Write(ctx, fresh, writer.Rows.Set("new", fresh)))
	written, key := []int{fresh}, 10
	at.Must(t, cluster.MoveSlot(ctx, stateKey, 1, func() {
		// While the two keys are apart, Redis refuses the announcement.
		if key++; writer.Write(ctx, key, writer.Rows.Set("new", key)) == nil {
			written = append(written, key)
			g.Expect(key, "new")
		}
	}))
	at.Must(t, writer.Write(ctx, old, writer.Rows.Set("new", old)))
	at.EndLeases(t, at.Feed(t, cluster.URL(), "shop"))
	g.AwaitRejecting(absent, written...)
	g.Expect(old, "new")
}
