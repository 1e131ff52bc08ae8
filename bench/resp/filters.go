package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/internal/app/resp/wire"
)

const (
	rate      = 0.01
	loadedRow = "BF.EXISTS, loaded from RedisBloom, pipeline 64"
)

// A filterRow is one line of the report.
type filterRow struct {
	name, command        string
	width, depth, rounds int // width is the items in a command
	target               float64
}

// unit is the time that clients see if they do not pipeline: the kernel is then
// most of the server's CPU.
func (r filterRow) unit() string {
	if r.depth == 1 {
		return elapsedUnit
	}
	return cpuUnit
}

func (b bench) filterRows() []filterRow {
	return slices.DeleteFunc([]filterRow{
		{"BF.EXISTS, pipeline 64", "BF.EXISTS", 1, 64, 400, 2.5},
		{"BF.MEXISTS of 100, pipeline 64", "BF.MEXISTS", 100, 64, 16, 2.5},
		{"BF.EXISTS, no pipeline", "BF.EXISTS", 1, 1, 1200, 0.8},
		{"BF.MEXISTS of 100, no pipeline", "BF.MEXISTS", 100, 1, 600, 0.8},
		{loadedRow, "BF.EXISTS", 1, 64, 400, 1.5},
		{"BF.ADD, pipeline 64", "BF.ADD", 1, 64, 300, 2.5},
		{"BF.ADD, no pipeline", "BF.ADD", 1, 1, 800, 0.8},
	}, func(row filterRow) bool { return !b.Wants(row.name) })
}

func (b bench) filters(ctx context.Context, addr string, items int) error {
	rows := b.filterRows()
	if addr == "" || len(rows) == 0 {
		for _, row := range rows {
			b.Skip(row.name, "no RedisBloom: give its address with -redisbloom or REDISBLOOM")
		}
		return nil
	}
	if tcp, err := net.ResolveTCPAddr("tcp", addr); err != nil || !tcp.IP.IsLoopback() {
		return fmt.Errorf("RedisBloom must be on this machine, at a loopback address, and %q is not one", addr)
	}
	peer := connect("RedisBloom", addr)
	defer peer.Close()
	settings, err := peer.ConfigGet(ctx, "append*").Result()
	if err != nil {
		return fmt.Errorf("asking RedisBloom for its durability: %w", err)
	}
	fsync := settings["appendfsync"]
	if settings["appendonly"] != "yes" || fsync == "no" {
		fsync = ""
	}
	ours, stop, err := b.serve(ctx, "--data-sync", cmp.Or(fsync, "always"))
	if err != nil {
		return err
	}
	defer stop()

	f := &filter{name: "bench:" + rand.Text()[:6], items: items}
	defer peer.Del(ctx, f.name)
	for _, row := range rows {
		row.rounds = b.rounds(row.rounds)
		switch {
		case row.command != "BF.ADD":
			if err = f.fill(ctx, ours, peer); err == nil && row.name == loadedRow {
				err = f.copy(ctx, peer, ours)
			}
			if err == nil {
				err = b.compare(row.name, row.unit(), row.target, ours, peer, func(s *server) (float64, error) { return f.read(ctx, s, row) })
			}
		case fsync == "":
			b.Skip(row.name, "no equal durability: start RedisBloom with --appendonly yes")
		default:
			err = b.compare(row.name+", fsync "+fsync, row.unit(), row.target, ours, peer, func(s *server) (float64, error) { return f.add(ctx, s, row) })
		}
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
	}
	return nil
}

// A filter is reserved NONSCALING, which is RedisBloom's fastest, and filled
// with the numbers below items.
type filter struct {
	name   string
	items  int
	filled bool
	fresh  int // numbers from here up have not been asked for yet
}

func (f *filter) reserve(ctx context.Context, s *server, capacity int) error {
	return cmp.Or(s.Del(ctx, f.name).Err(), s.BFReserveNonScaling(ctx, f.name, rate, int64(capacity)).Err())
}

func (f *filter) fill(ctx context.Context, servers ...*server) error {
	if f.filled {
		return nil
	}
	const width = 1000
	row := filterRow{command: "BF.MADD", width: width, depth: 1, rounds: (f.items-1)/(connections*width) + 1}
	f.items = row.rounds * connections * width
	f.filled, f.fresh = true, f.items
	for _, s := range servers {
		if err := f.reserve(ctx, s, f.items); err != nil {
			return err
		}
		if _, _, err := f.run(ctx, s, row, func(n int) (int, bool) { return n, false }); err != nil {
			return err
		}
	}
	return nil
}

// copy replaces the filter on one server with that of another.
func (f *filter) copy(ctx context.Context, from, to *server) error {
	f.filled = false
	err := to.Del(ctx, f.name).Err()
	for cursor := int64(0); err == nil; {
		var chunk redis.ScanDump
		if chunk, err = from.BFScanDump(ctx, f.name, cursor).Result(); err != nil || chunk.Iter == 0 {
			break
		}
		cursor, err = chunk.Iter, to.BFLoadChunk(ctx, f.name, chunk.Iter, chunk.Data).Err()
	}
	return err
}

// read asks for present and absent items in equal parts, in no order that a
// branch predictor can learn. No absent item is asked for twice.
func (f *filter) read(ctx context.Context, s *server, row filterRow) (float64, error) {
	first := f.fresh
	f.fresh += connections * row.depth * row.rounds * row.width
	cost, share, err := f.run(ctx, s, row, func(n int) (int, bool) {
		mixed := uint64(first+n) * 0x9e3779b97f4a7c15
		if mixed = (mixed ^ mixed>>32) * 0x9e3779b97f4a7c15; mixed>>63 == 0 {
			return int(mixed>>16) % f.items, true
		}
		return first + n, false
	})
	if err == nil && share > 0.5+3*rate {
		err = fmt.Errorf("%s found %.1f%% of the items, of which half are absent", s.name, 100*share)
	}
	return cost, err
}

// add fills a new filter.
func (f *filter) add(ctx context.Context, s *server, row filterRow) (float64, error) {
	f.filled = false
	if err := f.reserve(ctx, s, max(f.items, connections*row.depth*row.rounds)); err != nil {
		return 0, err
	}
	cost, share, err := f.run(ctx, s, row, func(n int) (int, bool) { return n, false })
	if err == nil && share < 1-rate {
		err = fmt.Errorf("%s took only %.1f%% of the items as new", s.name, 100*share)
	}
	return cost, err
}

// run sends a row's commands, and returns the cost of each and the share of answers
// that were 1. item gives the nth item, and whether its answer must be 1.
func (f *filter) run(ctx context.Context, s *server, row filterRow, item func(n int) (int, bool)) (cost, share float64, err error) {
	var ones atomic.Int64
	arrayHeader := fmt.Sprintf("*%d\r\n", row.width)
	l := load{depth: row.depth, rounds: row.rounds, unit: row.unit()}
	l.write = func(w *wire.Replies, request int) {
		w.Array(2 + row.width)
		w.Text(row.command)
		w.Text(f.name)
		var digits [20]byte
		for i := range row.width {
			number, _ := item(request*row.width + i)
			w.Blob(strconv.AppendInt(digits[:0], int64(number), 10))
		}
	}
	l.check = func(r *bufio.Reader, request int) error {
		if row.width > 1 {
			if err := expectLine(r, arrayHeader); err != nil {
				return err
			}
		}
		var count int64
		for i := range row.width {
			number, present := item(request*row.width + i)
			switch line, err := r.ReadSlice('\n'); {
			case err != nil:
				return err
			case string(line) == ":1\r\n":
				count++
			case present || string(line) != ":0\r\n":
				return fmt.Errorf("got %q for the item %d", line, number)
			}
		}
		ones.Add(count)
		return nil
	}
	cost, err = l.run(ctx, s)
	return cost, float64(ones.Load()) / float64(l.requests()*row.width), err
}
