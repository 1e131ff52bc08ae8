package main

import (
	"context"
	"runtime"

	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/internal/testing/widerows"
)

func (b bench) wideRows(ctx context.Context) error {
	const row = "rows of 1 to 16 MiB, peak memory"
	if !b.Wants(row) {
		return nil
	}
	if runtime.GOOS != "linux" {
		b.Skip(row, "only Linux reports a process's peak")
		return nil
	}
	peak, err := widerows.Peak(ctx, b.binary)
	if err == nil {
		b.Bound(row, "MiB", float64(peak), report.AtMost(widerows.Limit))
	}
	return err
}
