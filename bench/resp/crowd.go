package main

import (
	"bufio"
	"context"
	"strconv"

	"github.com/doorlist-go/doorlist/bench/internal/crowd"
	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/internal/app/resp/wire"
)

// crowded compares a server that is full of connections with one that has few.
func (b bench) crowded(ctx context.Context) error {
	const (
		cpuRow    = "BF.EXISTS, 10,000 connections"
		memoryRow = "Redis protocol, memory for each of 10,000 connections"
		full      = 10_000 - 1 // one more asks for the server's figures
	)
	if !b.Wants(cpuRow, memoryRow) {
		return nil
	}
	var request wire.Replies
	request.Texts("BF.EXISTS", "crowd", "item")
	exchange := crowd.Exchange{
		Request: func(int) []byte { return request.Bytes },
		Check:   func(r *bufio.Reader, _ int) error { return expectLine(r, ":1\r\n") },
	}
	var trials []report.Trial
	var crowds []*crowd.Crowd
	for _, size := range []int{full, crowd.Few} {
		s, stop, err := b.serve(ctx)
		if err != nil {
			return err
		}
		defer stop()
		if err := s.BFAdd(ctx, "crowd", "item").Err(); err != nil {
			return err
		}
		pid, _ := strconv.Atoi(s.InfoMap(ctx, "server").Item("Server", "process_id")) // Gather reports a bad one
		c, err := crowd.Gather(s.Options().Addr, pid, size, exchange)
		if err != nil {
			return err
		}
		defer c.Close()
		crowds = append(crowds, c)
		trials = append(trials, func() (float64, error) {
			return s.cpuEach(ctx, func() (int, error) { return c.Ask(b.rounds(30_000)) })
		})
	}
	m, err := b.Medians(trials...)
	if err == nil {
		b.Compare(report.Row{Name: cpuRow, Unit: cpuUnit, Ours: m[0], Peer: "50 connections", Theirs: m[1]}, report.AtMost(2))
		b.Note(memoryRow, "KB", crowds[0].Kilobytes)
	}
	return err
}
