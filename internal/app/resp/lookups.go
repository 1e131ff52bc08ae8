package resp

import (
	"errors"
	"slices"
	"sync"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/adapter/ratelimit"
	"github.com/doorlist-go/doorlist/internal/app/resp/wire"
	"github.com/doorlist-go/doorlist/internal/app/tables"
)

// lookups gathers the keys that a round asks of tables.
type lookups struct {
	batches  []*batch
	keys     []keyRef // of all questions, in order
	mostKeys int      // in any round so far
}

// A batch is one call of a guard: for rows, or for its filter's opinion.
type batch struct {
	table      *tables.Table
	filterOnly bool
	keys       []string

	rows  []tables.Result
	maybe []bool
	err   error // of all of maybe
	sink  byte  // keeps the reads of prefetch from being compiled away
}

type keyRef struct {
	batch *batch
	index int
}

// A question is a command that is answered when its round is settled.
type question struct {
	form        form
	resp3       bool // HELLO can change it within a round
	first, last int  // its part of lookups.keys, or its listing
	filters     int  // the names that EXISTS has already found
}

// A form is the shape of a question's reply.
type form uint8

const (
	noQuestion form = iota
	oneRow
	manyRows
	rowCount
	oneMaybe
	manyMaybes
	keyList
	scanPage
)

// ask adds a key to the round's lookups.
func (l *lookups) ask(table *tables.Table, filterOnly bool, key string) {
	i := slices.IndexFunc(l.batches, func(b *batch) bool { return b.table == table && b.filterOnly == filterOnly })
	if i < 0 {
		i, l.batches = len(l.batches), append(l.batches, &batch{table: table, filterOnly: filterOnly})
	}
	b := l.batches[i]
	l.keys, b.keys = append(l.keys, keyRef{b, len(b.keys)}), append(b.keys, key)
}

// unask takes back the last n keys, of a command that is refused.
func (l *lookups) unask(n int) {
	for _, k := range l.keys[len(l.keys)-n:] {
		k.batch.keys = k.batch.keys[:len(k.batch.keys)-1]
	}
	l.keys = l.keys[:len(l.keys)-n]
}

// leaveGap makes the last n keys that were asked the running command's question.
func (c *conn) leaveGap(f form, n int) *question {
	q := &c.unsettle(len(c.reply.Bytes)).question
	q.form, q.resp3, q.first, q.last = f, c.reply.RESP3, len(c.keys)-n, len(c.keys)
	return q
}

func (l *lookups) forgetKeys() {
	l.mostKeys, l.keys = max(l.mostKeys, len(l.keys)), l.keys[:0]
	for _, b := range l.batches {
		clear(b.keys)
		clear(b.rows)
		b.keys, b.rows = b.keys[:0], b.rows[:0]
	}
}

// lookUp runs the batches side by side, so that they share a barrier.
func (c *conn) lookUp() {
	var own *batch
	var others *sync.WaitGroup
	for _, b := range c.batches {
		switch {
		case len(b.keys) == 0:
		case own == nil:
			own = b
		default:
			if others == nil {
				others = new(sync.WaitGroup)
			}
			others.Go(func() { c.runBatch(b) })
		}
	}
	if own != nil {
		c.runBatch(own)
	}
	if others != nil {
		others.Wait()
	}
}

func (c *conn) runBatch(b *batch) {
	ctx, limiter, n := c.server.ctx, c.server.config.Limiter, len(b.keys)
	if b.filterOnly {
		b.maybe = slices.Grow(b.maybe[:0], n)[:n]
		b.err = ratelimit.MayExistMany(ctx, limiter, c.client, b.table.Guard, b.keys, b.maybe)
	} else {
		b.rows = slices.Grow(b.rows, n)[:n]
		ratelimit.LookupMany(ctx, limiter, c.client, b.table.Guard, b.keys, b.rows)
		b.prefetch()
	}
}

// prefetch reads both ends of each row, so that their cache misses overlap
// rather than stall each copy into the replies.
func (b *batch) prefetch() {
	var sum byte
	for i := range b.rows {
		if row := b.rows[i].Value; len(row) > 0 {
			sum += row[0] + row[len(row)-1]
		}
	}
	b.sink = sum
}

func (k keyRef) row() *tables.Result { return &k.batch.rows[k.index] }

// maybe is the filter's opinion. It holds only if failure is nil.
func (k keyRef) maybe() bool { return k.batch.err != nil || k.batch.maybe[k.index] }

// failure returns why a key has no answer, or nil.
func (k keyRef) failure() error {
	b := k.batch
	if !b.filterOnly {
		if err := k.row().Err; err != nil && !errors.Is(err, doorlist.ErrNotFound) {
			return err
		}
		return nil
	}
	// The limit refuses a batch whole, but a key that the filter knows is not to blame.
	if _, limited := errors.AsType[*ratelimit.Error](b.err); limited && b.table.Guard.Knows(b.keys[k.index]) {
		return nil
	}
	return b.err
}

// answerLookups replies to a question about keys. One failed key fails its command: clients
// mistake an error inside an array for a value, or for a missing one.
func (c *conn) answerLookups(out *wire.Replies, q *question) {
	out.RESP3 = q.resp3
	keys := c.keys[q.first:q.last]
	for _, k := range keys {
		if err := k.failure(); err != nil {
			out.Error(describe(err))
			return
		}
	}
	if q.form == manyRows || q.form == manyMaybes {
		out.Array(len(keys))
	}
	count := q.filters
	for _, k := range keys {
		switch {
		case k.batch.filterOnly:
			out.Bool(k.maybe())
		case q.form == rowCount:
			if k.row().Err == nil {
				count++
			}
		case k.row().Err == nil:
			out.Blob(k.row().Value)
			c.spill(out)
		default:
			out.Null()
		}
	}
	if q.form == rowCount {
		out.Int(int64(count))
	}
}
