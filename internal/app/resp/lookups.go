package resp

import (
	"slices"
	"sync"

	"github.com/doorlist-go/doorlist/internal/adapter/ratelimit"
	"github.com/doorlist-go/doorlist/internal/app/tables"
)

// lookups gathers the keys that a round asks of tables.
type lookups struct {
	batches  []*batch
	keys     []keyRef // of all questions, in order
	mostKeys int      // in any round so far
}

// A batch is the keys that a round asks of one table, for one purpose.
type batch struct {
	tables.Batch
	want want

	maybe []bool
	err   error // of all of maybe
	sink  byte  // keeps the reads of prefetch from being compiled away
}

// A want is what a batch needs to learn of its keys.
type want uint8

const (
	wantRows want = iota
	wantExistence
	wantFilter
)

type keyRef struct {
	batch *batch
	index int

	// preferred is another reading of the client's key, which stands unless it is absent.
	preferred *keyRef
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
func (c *conn) ask(table *tables.Served, w want, key string) {
	c.keys = append(c.keys, c.addKey(table, w, c.server.config.Limiter, key))
}

func (c *conn) addKey(table *tables.Served, w want, limiter *ratelimit.Limiter, key string) keyRef {
	i := slices.IndexFunc(c.batches, func(b *batch) bool { return b.Table == table && b.want == w && b.Limiter == limiter })
	if i < 0 {
		b := &batch{want: w, Batch: tables.Batch{Table: table, Limiter: limiter, Client: c.client, BeforeWait: c.releaseRows}}
		i, c.batches = len(c.batches), append(c.batches, b)
	}
	b := c.batches[i]
	b.Keys = append(b.Keys, key)
	return keyRef{batch: b, index: len(b.Keys) - 1}
}

// unask takes back the last n keys, of a command that is refused.
func (l *lookups) unask(n int) {
	for _, k := range l.keys[len(l.keys)-n:] {
		for ref := &k; ref != nil; ref = ref.preferred {
			ref.batch.Keys = ref.batch.Keys[:len(ref.batch.Keys)-1]
		}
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
		b.Reset()
	}
}

func (l *lookups) releaseRows() {
	for _, b := range l.batches {
		b.Release()
	}
}

// lookUp runs the batches side by side, so that they share a barrier.
func (c *conn) lookUp() {
	var own *batch
	var others *sync.WaitGroup
	for _, b := range c.batches {
		switch {
		case len(b.Keys) == 0:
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
	switch ctx, n := c.server.ctx, len(b.Keys); b.want {
	case wantFilter:
		b.maybe = slices.Grow(b.maybe[:0], n)[:n]
		b.err = b.Table.MayExist(ctx, b.Limiter, b.Client, b.Keys, b.maybe)
	case wantExistence:
		b.Exist(ctx)
	case wantRows:
		b.Find(ctx)
		b.prefetch()
	}
}

// prefetch reads both ends of each row, so that their cache misses overlap
// rather than stall each copy into the replies.
func (b *batch) prefetch() {
	var sum byte
	for i := range b.Results {
		if row := b.Results[i].Value; len(row) > 0 {
			sum += row[0] + row[len(row)-1]
		}
	}
	b.sink = sum
}
