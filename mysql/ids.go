package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// An idBuilder turns stored keys into IDs, a batch at a time. A key is added by
// adding a value to each part.
type idBuilder struct {
	types sqldb.KeyTypes
	parts []partBuilder
	ids   []doorlist.ID
}

func (t *table) newIDBuilder() *idBuilder {
	b := &idBuilder{types: t.keyTypes()}
	for _, codec := range t.codecs {
		b.parts = append(b.parts, partBuilder{codec: codec})
	}
	return b
}

// finish returns the batch's IDs, in a slice that the next batch reuses.
func (b *idBuilder) finish(ctx context.Context, db sqldb.Querier) ([]doorlist.ID, error) {
	defer b.reset()
	for i := range b.parts {
		if err := b.parts[i].finish(ctx, db); err != nil {
			return nil, err
		}
	}
	if len(b.parts) == 1 {
		return b.parts[0].ids, nil
	}
	b.ids = b.ids[:0]
	key := make([]doorlist.ID, len(b.parts))
	for row := range b.parts[0].ids {
		for i := range key {
			key[i] = b.parts[i].ids[row]
		}
		b.ids = append(b.ids, b.types.Join(key))
	}
	return b.ids, nil
}

// reset starts a batch.
func (b *idBuilder) reset() {
	for i := range b.parts {
		p := &b.parts[i]
		if p.text = p.text[:0]; !p.transient {
			p.text = nil // the last batch's strings have taken it over
		}
		p.ids, p.ends, p.hard, p.hardAt = p.ids[:0], p.ends[:0], nil, nil
	}
}

// A partBuilder turns the values of one column into IDs, with no allocation for each.
type partBuilder struct {
	codec keyCodec
	ids   []doorlist.ID
	// transient is set if nobody keeps a batch's strings.
	transient bool

	text    []byte // the batch's identities, end to end
	ends    []int
	hard    []string // the values that only the server can weigh
	hardAt  []int
	decoded []byte
}

// add takes a value as [column.storedSQL] selects it, and does not keep it.
func (b *partBuilder) add(value string) (err error) {
	switch codec := &b.codec; {
	case codec.Kind != doorlist.Text || codec.labels != nil:
		n, err := parseInt(value)
		if err != nil {
			return err
		}
		return b.addInt(n)
	case codec.text != nil:
		var ok bool
		if b.text, ok = codec.text.appendStored(b.text, value, &b.decoded); !ok {
			b.hard, b.hardAt = append(b.hard, strings.Clone(value)), append(b.hardAt, len(b.ends))
		}
	case codec.trim != nil:
		b.text = append(b.text, codec.trim(value)...)
	case codec.Identify == nil:
		b.text = append(b.text, value...)
	default:
		if b.text, err = codec.Identify(b.text, value); err != nil {
			return fmt.Errorf("reading a stored key: %w", err)
		}
	}
	b.ends = append(b.ends, len(b.text))
	return nil
}

// addInt takes a number, or that of a label.
func (b *partBuilder) addInt(n int64) error {
	switch {
	case b.codec.Kind != doorlist.Text:
		b.ids = append(b.ids, doorlist.ID{Int: n})
	case uint64(n) < uint64(len(b.codec.labels)):
		b.text = append(b.text, b.codec.labels[n]...)
		b.ends = append(b.ends, len(b.text))
	default:
		return errRedefined
	}
	return nil
}

// finish completes b.ids.
func (b *partBuilder) finish(ctx context.Context, db sqldb.Querier) error {
	text, start := borrow(b.text), 0
	b.ids = slices.Grow(b.ids, len(b.ends))
	for _, end := range b.ends {
		b.ids, start = append(b.ids, doorlist.ID{Text: text[start:end]}), end
	}
	if len(b.hard) == 0 {
		return nil
	}
	identities, err := b.codec.text.askStored(ctx, db, b.hard)
	for i, identity := range identities {
		b.ids[b.hardAt[i]].Text = string(identity)
	}
	return err
}

// borrow returns b as a string, which is valid for as long as b is not changed.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
