package resp

import (
	"errors"
	"slices"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/adapter/ratelimit"
	"github.com/doorlist-go/doorlist/internal/app/resp/wire"
	"github.com/doorlist-go/doorlist/internal/app/tables"
)

func (k keyRef) result() *tables.Result { return &k.batch.Results[k.index] }

func (k keyRef) found() bool { return k.result().Err == nil }

// maybe is the filter's opinion. It holds only if failure is nil.
func (k keyRef) maybe() bool { return k.batch.err != nil || k.batch.maybe[k.index] }

// failure returns why a key has no answer, or nil.
func (k keyRef) failure() error {
	b := k.batch
	if b.want != wantFilter {
		if err := k.result().Err; err != nil && !errors.Is(err, doorlist.ErrNotFound) {
			return err
		}
		return nil
	}
	// The limit refuses a batch whole, but a key that the filter knows is not to blame.
	if _, limited := errors.AsType[*ratelimit.Error](b.err); limited && b.Table.Guard.Knows(b.Keys[k.index]) {
		return nil
	}
	return b.err
}

// answerLookups replies to a question about keys. One failed key fails its command: clients
// mistake an error inside an array for a value, or for a missing one.
func (c *conn) answerLookups(out *wire.Replies, q *question) {
	out.RESP3 = q.resp3
	keys := c.keys[q.first:q.last]
	for i, k := range keys {
		if k.preferred != nil && !errors.Is(k.preferred.result().Err, doorlist.ErrNotFound) {
			keys[i] = *k.preferred
		}
	}
	if q.form == oneRow || q.form == manyRows {
		if first := slices.IndexFunc(keys, keyRef.found); first >= 0 {
			keys[first].batch.Row(c.server.ctx, keys[first].index) // while a failure can still be the reply
		}
	}
	for _, k := range keys {
		if err := k.failure(); err != nil {
			out.Error(describeLookup(err))
			return
		}
	}
	if q.form == manyRows || q.form == manyMaybes {
		out.Array(len(keys))
	}
	switch q.form {
	case oneRow, manyRows:
		c.answerRows(out, keys)
	case rowCount:
		absent := 0
		for _, k := range keys {
			if !k.found() {
				absent++
			}
		}
		out.Int(int64(q.filters + len(keys) - absent))
	default:
		for _, k := range keys {
			out.Bool(k.maybe())
		}
	}
}

// answerRows sends rows as they are loaded. If one fails, the array has begun,
// and only closing the connection keeps the client from trusting it.
func (c *conn) answerRows(out *wire.Replies, keys []keyRef) {
	for _, k := range keys {
		switch row := k.batch.Row(c.server.ctx, k.index); {
		case k.failure() != nil:
			c.server.config.Logger.Warn("closed a Redis-protocol connection in the middle of a reply", "client", c.client, "error", row.Err)
			c.quitting, c.broken = true, true
		case row.Err != nil:
			out.Null()
		case len(row.Value) > tables.WideRow:
			out.BlobHeader(len(row.Value))
			c.send(out.Bytes)
			c.sendWide(row.Value)
			out.Bytes = append(out.Bytes[:0], "\r\n"...)
		default:
			out.Blob(row.Value)
			c.spill(out)
		}
		if c.broken {
			return
		}
	}
}
