package mysql

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

const uuidSize = 16

// bits returns the width of an integer column, or 0 for any other.
func (c column) bits() int {
	switch c.dataType {
	case "tinyint":
		return 8
	case "smallint":
		return 16
	case "mediumint":
		return 24
	case "int":
		return 32
	case "bigint":
		return 64
	}
	return 0
}

func (c column) unsigned() bool { return strings.Contains(c.fullType, "unsigned") }

// binaryUUID reports whether c is what MySQL keeps UUIDs in.
func (c column) binaryUUID() bool { return c.dataType == "binary" && c.octets == uuidSize }

// A keyCodec turns the values of a key column into IDs.
type keyCodec struct {
	kind doorlist.Kind
	// identify and exact are [doorlist.Table.Identify] and [doorlist.Table.Exact].
	identify func(dst []byte, key string) ([]byte, error)
	exact    func(key string) bool
	// text is set for CHAR and VARCHAR.
	text *textKey
}

func (s *server) newCodec(ctx context.Context, db sqldb.Querier, t *table) (keyCodec, error) {
	key, codec := t.key, keyCodec{kind: doorlist.Text}
	switch {
	case key.bits() > 0 && key.unsigned():
		codec.kind = doorlist.Unsigned
	case key.bits() > 0:
		codec.kind = doorlist.Signed
	case key.dataType == "varbinary":
		codec.exact = func(k string) bool { return len(k) <= key.octets }
	case key.dataType == "binary":
		// A UUID's text finds the row only if Load turns it into bytes.
		codec.identify, codec.exact = key.identifyBinary, func(k string) bool { return len(k) == key.octets }
	case key.dataType == "uuid":
		codec.identify, codec.exact = appendUUID, usualUUID
	case key.dataType == "char", key.dataType == "varchar":
		text, err := s.newTextKey(ctx, db, key)
		if err != nil {
			return codec, err
		}
		codec.text, codec.identify, codec.exact = text, text.identify, text.exact
	}
	return codec, nil
}

func (t *table) checkKeyType() error {
	if t.key.bits() > 0 || slices.Contains([]string{"char", "varchar", "binary", "varbinary", "uuid"}, t.key.dataType) {
		return nil
	}
	return problem{"key column", fmt.Sprintf("%s is of type %s, which cannot be a key", quote(t.key.name), t.key.fullType),
		"choose a unique column that is an integer, CHAR, VARCHAR, BINARY, VARBINARY or UUID"}
}

// identifyBinary takes the bytes of a BINARY(n) key, or for BINARY(16) a UUID.
// The server pads what it stores but not what it compares, so no row has a key
// of another length.
func (c column) identifyBinary(dst []byte, key string) ([]byte, error) {
	switch {
	case len(key) == c.octets:
		return append(dst, key...), nil
	case c.binaryUUID():
		return appendUUID(dst, key)
	}
	return dst, fmt.Errorf("%w: the column holds exactly %d bytes", doorlist.ErrInvalidKey, c.octets)
}

var errNotUUID = fmt.Errorf("%w: a UUID is 32 hexadecimal digits, with or without hyphens", doorlist.ErrInvalidKey)

// appendUUID appends the bytes of a UUID. Like MariaDB it takes hyphens between
// any two digits.
func appendUUID(dst []byte, key string) ([]byte, error) {
	var digits [2 * uuidSize]byte
	n := 0
	for i := range len(key) {
		if key[i] == '-' && 0 < n && n < len(digits) {
			continue
		}
		if n == len(digits) {
			return dst, errNotUUID
		}
		digits[n] = key[i]
		n++
	}
	out, err := hex.AppendDecode(dst, digits[:]) // a short key leaves NULs, which fail
	if err != nil {
		return dst, errNotUUID
	}
	return out, nil
}

// usualUUID reports whether a valid UUID has its hyphens in the usual places, or has none.
func usualUUID(key string) bool {
	const digits = 2 * uuidSize
	return len(key) == digits || len(key) == digits+4 && key[8] == '-' && key[13] == '-' && key[18] == '-' && key[23] == '-'
}

func formatUUID(b []byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// spell returns a key that the server sent as the text that stands for it.
func (c column) spell(stored any) string {
	text := sqldb.Spell(stored)
	switch {
	case c.binaryUUID() && len(text) == uuidSize:
		return formatUUID([]byte(text))
	case c.bits() > 0: // past the largest int64 the driver passes on a ZEROFILL column's zeros
		return cmp.Or(strings.TrimLeft(text, "0"), "0")
	}
	return text
}

// bind returns a key as a query argument of the column's own type, or false if
// no row can have it. Across types the server finds '7x' equal to 7.
func (c column) bind(key string) (any, bool) {
	switch {
	case c.bits() > 0 && strings.HasPrefix(key, "-"):
		return sqldb.BindSigned(key)
	case c.bits() > 0:
		return sqldb.BindUnsigned(key)
	case c.dataType == "binary":
		b, err := c.identifyBinary([]byte{}, key)
		return b, err == nil
	case c.dataType == "varbinary":
		return append([]byte{}, key...), true
	case c.dataType == "uuid":
		b, err := appendUUID(nil, key)
		return hex.EncodeToString(b), err == nil
	}
	return key, true
}
