package mysql

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unsafe"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// An idBuilder turns stored keys into IDs, a batch at a time, with no allocation
// for each.
type idBuilder struct {
	codec keyCodec
	ids   []doorlist.ID

	text    []byte // the batch's identities, end to end
	ends    []int
	hard    []string // the keys that only the server can weigh
	hardAt  []int
	decoded []byte
}

// add takes a key's stored bytes, or an integer or a UUID as text, and does not keep it.
func (b *idBuilder) add(key string) error {
	switch {
	case b.codec.kind != doorlist.Text:
		n, err := parseInt(key)
		b.addInt(n)
		return err
	case b.codec.identify == nil:
		b.text = append(b.text, key...)
	case b.codec.text != nil:
		var ok bool
		if b.text, ok = b.codec.text.appendStored(b.text, key, &b.decoded); !ok {
			b.hard, b.hardAt = append(b.hard, strings.Clone(key)), append(b.hardAt, len(b.ends))
		}
	default:
		var err error
		if b.text, err = b.codec.identify(b.text, key); err != nil {
			return fmt.Errorf("reading a stored key: %w", err)
		}
	}
	b.ends = append(b.ends, len(b.text))
	return nil
}

func (b *idBuilder) addInt(n int64) { b.ids = append(b.ids, doorlist.ID{Int: n}) }

// parseInt reads a signed or an unsigned integer as [doorlist.ID] holds it.
func parseInt(text string) (int64, error) {
	if strings.HasPrefix(text, "-") {
		return strconv.ParseInt(text, 10, 64)
	}
	n, err := strconv.ParseUint(text, 10, 64)
	return int64(n), err
}

// finish returns the batch's IDs, in a slice that the next batch reuses. Their
// strings take over b.text.
func (b *idBuilder) finish(ctx context.Context, db sqldb.Querier) ([]doorlist.ID, error) {
	ids, text, start := b.ids, borrow(b.text), 0
	for _, end := range b.ends {
		ids, start = append(ids, doorlist.ID{Text: text[start:end]}), end
	}
	if len(b.hard) > 0 {
		identities, err := b.codec.text.askStored(ctx, db, b.hard)
		if err != nil {
			return nil, err
		}
		for i, at := range b.hardAt {
			ids[at].Text = string(identities[i])
		}
	}
	b.ids = ids
	b.reset(b.codec)
	return ids, nil
}

// reset starts a batch.
func (b *idBuilder) reset(codec keyCodec) {
	*b = idBuilder{codec: codec, ids: b.ids[:0], ends: b.ends[:0], decoded: b.decoded}
}

// borrow returns b as a string, which is valid for as long as b is not changed.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
