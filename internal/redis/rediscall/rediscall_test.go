package rediscall_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/internal/redis/rediscall"
	at "github.com/doorlist-go/doorlist/internal/testing/announcetest"
)

func echo(word string) *rediscall.Call {
	return &rediscall.Call{Script: redis.NewScript("return {'" + word + "'}")}
}

func TestOnlyUnknownScriptsAreSentAgain(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), at.Redis(t)
	client := rediscall.New(server.Admin)
	count := &rediscall.Call{Script: redis.NewScript("return {tostring(redis.call('INCR', KEYS[1]))}"), Keys: []string{"n"}}
	at.Must(t, client.Run(ctx, count))
	before, after := echo("before"), echo("after")
	at.Must(t, client.Run(ctx, before, count, after))
	if got := slices.Concat(before.Reply, count.Reply, after.Reply); !slices.Equal(got, []string{"before", "2", "after"}) {
		t.Errorf("the replies are %q", got)
	}

	broken := &rediscall.Call{Script: redis.NewScript("return redis.error_reply('broken')")}
	at.Must(t, broken.Script.Load(ctx, server.Admin).Err())
	if err := client.Run(ctx, echo("unknown"), broken); err == nil || !strings.Contains(err.Error(), "broken") {
		t.Errorf("with a failure behind an unknown script, Run = %v", err)
	}
}

// These clients have no time-out of their own, so only the deadline ends a request.
func TestDeadlineEndsARequestToAHungServer(t *testing.T) {
	t.Parallel()
	server := at.Redis(t)
	for _, enabled := range []bool{false, true} {
		proxy := at.Proxy(t, server.Addr())
		slots := func(context.Context) ([]redis.ClusterSlot, error) {
			return []redis.ClusterSlot{{End: 16383, Nodes: []redis.ClusterNode{{Addr: proxy.Addr()}}}}, nil
		}
		for _, raw := range []redis.UniversalClient{
			redis.NewClient(&redis.Options{Addr: proxy.Addr(), ReadTimeout: -1, ContextTimeoutEnabled: enabled}),
			redis.NewClusterClient(&redis.ClusterOptions{ClusterSlots: slots, ReadTimeout: -1, ContextTimeoutEnabled: enabled}),
		} {
			defer raw.Close()
			client := rediscall.New(raw)
			at.Must(t, client.Run(t.Context(), echo("a"), echo("b")))
			proxy.Stall()
			for _, calls := range [][]*rediscall.Call{{echo("a")}, {echo("a"), echo("b")}, {echo("a")}} {
				ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
				if err := client.Run(ctx, calls...); !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, os.ErrDeadlineExceeded) {
					t.Errorf("%T with ContextTimeoutEnabled %v: Run = %v", raw, enabled, err)
				}
				cancel()
			}
			proxy.Heal()
		}
	}
}
