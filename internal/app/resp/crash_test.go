package resp_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/doorlist-go/doorlist/internal/app/cli"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

var (
	crashRounds = flag.Int("crash-rounds", 4, "times that TestKillLosesNoAcknowledgedAdd kills the server")
	crashBinary = flag.String("crash-binary", "", "absolute path of a doorlist to kill, in place of the one in this test program")
)

// TestMain lets the test program stand in for "doorlist serve".
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "serve" {
		os.Exit(cli.Main())
	}
	goleak.VerifyTestMain(m)
}

func TestKillLosesNoAcknowledgedAdd(t *testing.T) {
	dir, err := testserver.NewDir("crash")
	testserver.Require(t, err)
	port, err := testserver.FreePort()
	testserver.Require(t, err)
	self, err := os.Executable()
	testserver.Require(t, err)
	addr := testserver.Addr(port)
	server := &testserver.Process{Dir: dir, Program: cmp.Or(*crashBinary, self), Ready: func(context.Context) error {
		socket, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return socket.Close()
	}}
	defer server.Close()

	// Those that only add are served by the write loop, where there is one.
	writers := make([]writer, 8)
	for round := 0; ; round++ {
		fsync := []string{"always", "always", "everysec"}[round%3] // both must survive the process
		server.Args = []string{"serve", "--http", "off", "--resp", addr, "--data", dir.Join("data"), "--data-sync", fsync}
		testserver.Require(t, server.Start(t.Context()))
		client := redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1, DialerRetries: 1, ReadTimeout: time.Minute})
		for i := range writers {
			writers[i].id = i
			if err := writers[i].verify(t.Context(), client); err != nil {
				t.Fatalf("after %d kills: %v\n%s", round, err, server.Log())
			}
		}
		if round == *crashRounds {
			client.Close()
			break
		}
		addUntilKilled(t, client, server, writers, round)
		client.Close()
	}
	logs, _ := filepath.Glob(dir.Join("data/log.*"))
	total := 0
	for _, w := range writers {
		total += len(w.acknowledged)
	}
	t.Logf("%d kills, %d acknowledged items, none lost; logs: %v", *crashRounds, total, logs)
}

func addUntilKilled(t *testing.T, client *redis.Client, server *testserver.Process, writers []writer, round int) {
	var running, begun sync.WaitGroup
	begun.Add(len(writers))
	for i := range writers {
		running.Go(func() {
			err := writers[i].add(t.Context(), client)
			if begun.Done(); err != nil {
				t.Errorf("before the kill: %v", err)
			}
			for err == nil {
				err = writers[i].add(t.Context(), client)
			}
			if refusal, ok := errors.AsType[redis.Error](err); ok {
				t.Errorf("an add was refused: %v", refusal)
			}
		})
	}
	begun.Wait()
	lifetime := 50 * time.Millisecond
	if round%5 == 4 {
		lifetime = time.Second // when the server first considers a checkpoint
	}
	time.Sleep(lifetime - time.Duration(rand.New(rand.NewPCG(1, uint64(round))).IntN(50))*time.Millisecond + 25*time.Millisecond)
	server.Kill()
	running.Wait()
}

// A writer adds numbered items. Each pair of writers adds the same ones to one
// filter, so that many acknowledgements are of an item that is already there.
type writer struct {
	id, next     int
	acknowledged []int
}

func (w *writer) filter() string { return fmt.Sprint("filter", w.id/2) }

// item makes some long, so that the log soon needs a checkpoint.
func item(n int) any {
	if n%64 == 0 {
		return fmt.Sprint(n, strings.Repeat(".", 2000))
	}
	return n
}

// add sends a pipeline. The rate is low enough that no loss hides behind a false positive.
func (w *writer) add(ctx context.Context, client *redis.Client) error {
	options := &redis.BFInsertOptions{Capacity: 1000, Error: 1e-9}
	pipe, first := client.Pipeline(), w.next
	for range 1 + w.id*2 {
		pipe.BFInsert(ctx, w.filter(), options, item(w.next))
		w.next++
	}
	if w.id%3 == 0 {
		pipe.Ping(ctx)
	}
	replies, err := pipe.Exec(ctx)
	for i, reply := range replies[:w.next-first] {
		if reply.Err() == nil && len(reply.(*redis.BoolSliceCmd).Val()) == 1 {
			w.acknowledged = append(w.acknowledged, first+i)
		}
	}
	return err
}

func (w *writer) verify(ctx context.Context, client *redis.Client) error {
	for numbers := range slices.Chunk(w.acknowledged, 10_000) {
		items := make([]any, len(numbers))
		for i, n := range numbers {
			items[i] = item(n)
		}
		found, err := client.BFMExists(ctx, w.filter(), items...).Result()
		if err != nil {
			return err
		}
		if i := slices.Index(found, false); i >= 0 {
			return fmt.Errorf("%s lost the item %d", w.filter(), numbers[i])
		}
	}
	return nil
}
