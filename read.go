package doorlist

import (
	"context"
	"fmt"

	"github.com/doorlist-go/doorlist/internal/core/keytext"
)

const (
	// mostRows is the highest [Config.MaxRows].
	mostRows = 1_000_000
	// batchRows is how many rows the lists of one query may have together, unless one may have more.
	batchRows = 16_384
)

// A rowReader is a Load that has a source read the rows.
type rowReader[K Key, V any] struct {
	reader  Reader
	codec   keytext.Codec[K]
	query   Query
	decoder rowDecoder[V]
	many    bool
	maxRows int // for one key, or 0 if any number will do
}

func (r rowReader[K, V]) load(ctx context.Context, keys []K) (map[K]V, error) {
	query := r.queryFor(keys)
	found, decode := make(map[K]V, len(keys)), r.decoder()
	var lengths map[K]int
	if r.many {
		lengths = make(map[K]int, len(keys))
	}
	total := 0
	err := r.reader.Read(ctx, query, func(row Row) (err error) {
		key, ok := r.codec.Parse(row.Key())
		if !ok {
			return fmt.Errorf("the stored key %q is no %T: use keys of the column's type", row.Key(), key)
		}
		if r.many && len(keys) == 1 { // the database has judged each row's spelling equal to it
			key = keys[0]
		}
		earlier, again := found[key]
		switch {
		case r.maxRows == 0:
		case r.many:
			if lengths[key]++; lengths[key] > r.maxRows {
				return fmt.Errorf("%w: the key has more than %d, the longest list that is served", ErrTooManyRows, r.maxRows)
			}
			if total++; total == query.Limit { // some list may be cut short
				return ErrBatchTooLarge
			}
		case again:
			return fmt.Errorf("%w: the key has several, so it is not unique: guard it as a list", ErrTooManyRows)
		}
		found[key], err = decode(row, earlier)
		return err
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (r rowReader[K, V]) queryFor(keys []K) Query {
	query := r.query
	query.UUIDs, query.Keys = PartSet(r.codec.UUIDs()), make([]string, len(keys))
	texts := make([]byte, 0, 16*len(keys)) // saves an allocation for each key
	for i, key := range keys {
		start := len(texts)
		texts = r.codec.Append(texts, key, r.codec.UUIDs())
		query.Keys[i] = view(texts[start:])
	}
	if r.many && r.maxRows > 0 {
		query.Limit = min(len(keys)*r.maxRows, max(r.maxRows, batchRows)) + 1
	}
	return query
}
