package tables

import (
	"context"
	"errors"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/adapter/ratelimit"
)

// syncWait is how long an odd key waits for the barrier. After that it may exist.
const syncWait = time.Second

// MayExist asks the filter alone, under client's limit, and sets maybe[i] for
// keys[i]. Its callers go on to their own cache and query, so a key that the
// guard calls invalid is no error. It is false only if the database could match
// no row with it: "007" can match 7, and a row can break the table's rules.
func (t *Served) MayExist(ctx context.Context, limiter *ratelimit.Limiter, client netip.Addr, keys []string, maybe []bool) error {
	return ratelimit.MayExistMany(ctx, limiter, client, lenientFilter{t}, keys, maybe)
}

// A lenientFilter is a table's filter that takes any key.
type lenientFilter struct{ table *Served }

func (f lenientFilter) Knows(key string) bool     { return f.table.Guard.Knows(key) }
func (f lenientFilter) Validate(key string) error { return f.table.Guard.Validate(key) }
func (f lenientFilter) odd(key string) bool       { return f.Validate(key) != nil }

func (f lenientFilter) MayExistMany(ctx context.Context, keys []string, maybe []bool) error {
	if !slices.ContainsFunc(keys, f.odd) {
		return f.askValid(ctx, keys, maybe)
	}
	columns := f.table.currentColumns(ctx)
	var asked []string
	var positions []int
	for i, key := range keys {
		switch {
		case !f.odd(key):
		case columns == nil:
			maybe[i] = true
			continue
		case !slices.ContainsFunc(columns, isText) && !strings.ContainsAny(key, "0123456789") && !f.odd("0"):
			key = "0" // as MySQL reads text with no number in it; other databases match nothing
		default:
			maybe[i] = slices.ContainsFunc(columns, func(column *doorlist.Table) bool { return couldMatch(column, key) })
			continue
		}
		asked, positions = append(asked, key), append(positions, i)
	}
	answers := make([]bool, len(asked))
	err := f.askValid(ctx, asked, answers)
	for j, i := range positions {
		maybe[i] = answers[j]
	}
	return err
}

func (f lenientFilter) askValid(ctx context.Context, keys []string, maybe []bool) error {
	err := f.table.Guard.MayExistMany(ctx, keys, maybe)
	if !errors.Is(err, doorlist.ErrInvalidKey) {
		return err
	}
	for i := range keys { // the column was altered since they were validated
		maybe[i] = true
	}
	return nil
}

// currentColumns describes each shard's key as of a barrier, since an ALTER TABLE
// may just have widened it. It is nil if any guard is in doubt.
func (t *Served) currentColumns(ctx context.Context) (columns []*doorlist.Table) {
	ctx, cancel := context.WithTimeout(ctx, syncWait)
	defer cancel()
	if t.Guard.Sync(ctx) != nil || t.Guard.Stats().State != doorlist.Live {
		return nil
	}
	for _, shard := range t.Shards {
		columns = append(columns, shard.described.Load())
	}
	return columns
}

func isText(column *doorlist.Table) bool { return column.Kind == doorlist.Text }

// couldMatch reports whether any value of the column could equal key.
func couldMatch(column *doorlist.Table, key string) bool {
	if column.Kind == doorlist.Text {
		// MySQL cuts text short at a byte that is not UTF-8, and compares the rest.
		return column.Identify == nil || accepts(column, key) || !utf8.ValidString(key) && column.Binary == 0 || hasOneSpelling(column)
	}
	// MySQL may compare text with an integer as floats, and reads "7abc" as 7.
	if strings.Trim(strings.TrimPrefix(key, "-"), "0123456789") != "" {
		return true
	}
	low, high := float64(math.MinInt64), float64(math.MaxInt64)
	if column.Kind == doorlist.Unsigned {
		low, high = 0, math.MaxUint64
	}
	number, _ := strconv.ParseFloat(key, 64) // infinite if it is too large
	return low <= number && number <= high
}

func accepts(column *doorlist.Table, key string) bool {
	_, err := column.Identify(nil, key)
	return !errors.Is(err, doorlist.ErrInvalidKey)
}

// hasOneSpelling reports a key that the guard takes in one spelling, though the
// database reads others too: "2024-1-5" for a date, "TRUE", or "007:a" for two
// columns. That is any but a single column of text, bytes or UUIDs.
func hasOneSpelling(column *doorlist.Table) bool {
	const uuid = "0189f7a2-3b4c-7d5e-8f60-123456789abc"
	return column.Parts != nil || column.Binary == 0 && !accepts(column, "x") && !accepts(column, uuid)
}
