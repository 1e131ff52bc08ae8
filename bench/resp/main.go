// Command resp measures the Redis-protocol server by its CPU time for each
// request, since the load generator shares the machine, and with no pipeline by
// the requests a second that clients see. Run it in this module:
//
//	go run ./resp -redisbloom 127.0.0.1:6379
//
// The BF.* rows need a RedisBloom on loopback, in which one key is made and
// removed again. doorlist is given the durability that RedisBloom has. The GET
// row starts a Redis of its own. The other rows need no other server.
package main

import (
	"context"
	"errors"
	"flag"
	"os"

	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

type bench struct {
	*report.Report
	dir    *testserver.Dir
	binary string
}

func main() {
	redisBloom := flag.String("redisbloom", os.Getenv("REDISBLOOM"), "loopback `address` of a Redis with the RedisBloom module (or set REDISBLOOM)")
	items := flag.Int("items", 1_000_000, "items in the filter that is read")
	report.Main("resp", func(r *report.Report) error {
		ctx := context.Background()
		dir, err := testserver.NewDir("bench-resp")
		if err != nil {
			return err
		}
		b := bench{r, dir, dir.Join("doorlist")}
		if err = b.build(ctx); err == nil {
			err = errors.Join(b.filters(ctx, *redisBloom, *items), b.rows(ctx), b.crowded(ctx), b.wideRows(ctx), b.restart())
		}
		return errors.Join(err, dir.Remove())
	})
}

// rounds scales down the number of pipelines that each connection sends.
func (b bench) rounds(full int) int {
	if b.Quick {
		return full / 4
	}
	return full
}

// compare measures one workload on doorlist and on a peer.
func (b bench) compare(name, unit string, target float64, ours, peer *server, trial func(*server) (float64, error)) error {
	m, err := b.Medians(
		func() (float64, error) { return trial(ours) },
		func() (float64, error) { return trial(peer) },
	)
	if err == nil {
		b.Compare(report.Row{Name: name, Unit: unit, Ours: m[0], Peer: peer.name, Theirs: m[1]}, report.Faster(target))
	}
	return err
}
