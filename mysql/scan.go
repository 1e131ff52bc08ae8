package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

func (f followed) Scan(ctx context.Context, emit func([]doorlist.ID) error) error {
	if f.unjudged() {
		return nil // no lookup will consult the filter
	}
	b, pool := &idBuilder{codec: f.codec}, f.server.follows
	var text []byte // serves every chunk, since emit keeps no string
	return f.server.scan(ctx, pool, f.table, false, func(keys []scannedKey) error {
		b.text = text[:0]
		for i := range keys {
			if key := &keys[i]; f.codec.kind != doorlist.Text {
				b.addInt(key.number)
			} else if err := b.add(key.stored); err != nil {
				return err
			}
		}
		text = b.text
		ids, err := b.finish(ctx, pool)
		if err != nil {
			return err
		}
		return emit(ids)
	})
}

// Keys passes emit every stored key of a table as text, a BINARY(16) one as a
// UUID. It needs only SELECT, and starts no feed.
func (db *DB) Keys(ctx context.Context, table, key string, emit func(key string) error) error {
	t, err := db.server.describe(ctx, db.server.admin, doorlist.Lookup{Table: table, Key: key, Many: true})
	if err != nil {
		return err
	}
	return db.server.scan(ctx, db.server.admin, t, true, func(keys []scannedKey) error {
		for _, key := range keys {
			text := t.key.literal(key)
			if t.key.bits() == 0 {
				text = t.key.spell([]byte(key.text()))
			}
			if err := emit(text); err != nil {
				return err
			}
		}
		return nil
	})
}

// A scannedKey is a key of an integer column, as [doorlist.ID] holds it, or of another.
type scannedKey struct {
	number    int64
	stored    string // in the column's character set
	converted string // to UTF-8, if that differs and was asked for
}

func (k scannedKey) text() string { return cmp.Or(k.converted, k.stored) }

// scan passes emit t's keys in order, a chunk at a time, and reuses their memory.
// spelled asks for their text.
func (s *server) scan(ctx context.Context, pool connSource, t *table, spelled bool, emit func([]scannedKey) error) error {
	key, name, misordered := t.key, quote(t.key.name), s.padsInIndexOnly(t.key)
	var chunkText []byte
	scan := sqldb.Scan[scannedKey]{
		Select: name, Table: t.name.String(), Order: []string{t.name.String() + "." + name}, NoRowValues: true,
		Cursor: func(k scannedKey) ([]string, []any) { return []string{key.literal(k)}, nil },
		Fields: func(k *scannedKey) []any {
			if key.bits() > 0 {
				return []any{intScanner{&k.number}}
			}
			return []any{&textScanner{&k.stored, &chunkText}}
		},
		// Only what is unprintable sorts below a space. An ascii column can hold
		// other bytes, but no literal can.
		Resumable: func(k scannedKey) bool {
			return (!misordered || !strings.ContainsFunc(k.text(), unprintable)) && (key.charset != "ascii" || isASCII(k.stored))
		},
	}
	if key.charset != "" && !storesUTF8(key.charset) { // the server's conversion would merge some characters
		scan.Select = "CAST(" + name + " AS BINARY)"
		if spelled || misordered {
			scan.Select += ", " + name
			scan.Fields = func(k *scannedKey) []any {
				return []any{&textScanner{&k.stored, &chunkText}, &textScanner{&k.converted, &chunkText}}
			}
		}
	}
	var session scanSession
	scan.Attempt = func(ctx context.Context, query func(context.Context) error) error {
		chunkText = chunkText[:0]
		return session.run(ctx, pool, query)
	}
	return scan.Run(ctx, &session, emit)
}

func unprintable(r rune) bool { return !unicode.IsPrint(r) }

// A scanSession is a connection that is borrowed for the query of one chunk.
type scanSession struct{ *sql.Conn }

func (s *scanSession) run(ctx context.Context, pool connSource, query func(context.Context) error) (err error) {
	if s.Conn, err = pool.Conn(ctx); err != nil {
		return err
	}
	defer s.Close()
	// max_join_size judges a query by the rows in its range, whatever its LIMIT.
	// And if the server sorts rather than read the index, it by default compares
	// only the start of each key: a chunk would then end past keys that it lacks.
	if _, err := s.ExecContext(ctx, "SET sql_big_selects = 1, max_sort_length = 65536, sort_buffer_size = 2097152"); err != nil {
		return err
	}
	return query(ctx)
}

// An intScanner takes a signed or an unsigned integer.
type intScanner struct{ into *int64 }

func (s intScanner) Scan(value any) (err error) {
	switch v := value.(type) {
	case int64:
		*s.into = v
	case uint64:
		*s.into = int64(v)
	default:
		*s.into, err = parseInt(sqldb.Spell(v))
	}
	return err
}

// A textScanner takes a string into a buffer that a whole chunk shares, to spare an allocation.
type textScanner struct {
	into   *string
	buffer *[]byte
}

func (s *textScanner) Scan(value any) error {
	text, ok := value.([]byte)
	if !ok {
		return fmt.Errorf("the key column has come to hold a %T", value)
	}
	*s.buffer = append(*s.buffer, text...)
	*s.into = borrow((*s.buffer)[len(*s.buffer)-len(text):])
	return nil
}

// literal returns a key as SQL.
func (c column) literal(key scannedKey) string {
	switch {
	case c.bits() > 0 && c.unsigned():
		return strconv.FormatUint(uint64(key.number), 10)
	case c.bits() > 0:
		return strconv.FormatInt(key.number, 10)
	case c.dataType == "uuid":
		return textLiteral("utf8mb4", key.stored)
	}
	return textLiteral(cmp.Or(c.charset, "binary"), key.stored)
}
