package mysql

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

const uuidSize = 16

var errRedefined = errors.New("the table's rows are no longer as it was described")

// binaryUUID reports whether c is what MySQL keeps UUIDs in.
func (c column) binaryUUID() bool { return c.dataType == "binary" && c.octets == uuidSize }

// canBeKey reports whether the column's type is one that a key can have.
func (c column) canBeKey() bool {
	switch c.dataType {
	case "char", "varchar", "binary", "varbinary", "uuid", "bit":
		return true
	case "decimal":
		return strings.Contains(c.fullType, ",0)")
	case "year":
		return c.size() != 2
	case "enum":
		return c.labelsAreLegible()
	}
	return c.isInteger() || c.isTime()
}

func (t *table) checkKeyTypes() error {
	for _, c := range t.key {
		if !c.canBeKey() {
			return problem{"key column", fmt.Sprintf("%s is of type %s, which cannot be a key", c.sql(), c.fullType),
				"choose columns that are integers, DECIMAL with no fraction, BIT, CHAR, VARCHAR, BINARY, VARBINARY, UUID, " +
					"DATE, DATETIME, TIMESTAMP, YEAR, or ENUM with no emoji or question mark"}
		}
	}
	return nil
}

// A keyCodec turns the values of a key column into IDs. Those of two columns are
// comparable if their fingerprints are equal.
type keyCodec struct {
	sqldb.KeyType
	// text is set for CHAR, VARCHAR and ENUM, and labels to the identities of an ENUM's.
	text   *textKey
	labels [][]byte
	// trim, if set, makes a stored value its identity, though Identify might refuse it.
	trim func(stored string) string
}

// readCodecs sets t.codecs.
func (s *server) readCodecs(ctx context.Context, db sqldb.Querier, t *table) (err error) {
	t.codecs = make([]keyCodec, len(t.key))
	for i := 0; i < len(t.key) && err == nil; i++ {
		t.codecs[i], err = s.newCodec(ctx, db, t.key[i])
	}
	return err
}

func (s *server) newCodec(ctx context.Context, db sqldb.Querier, key column) (codec keyCodec, err error) {
	codec.KeyType = sqldb.KeyType{Kind: key.kind(), Binary: key.holdsUUIDBytes(), Fingerprint: key.dataType}
	switch {
	case codec.Kind != doorlist.Text:
		codec.Fingerprint = "integer"
	case key.dataType == "decimal":
		codec.Identify, codec.Exact, codec.trim = identifyDecimal, func(string) bool { return true }, trimZeros
	case key.isTime():
		codec.Identify, codec.Exact, codec.trim, codec.Fingerprint = key.identifyTime, exactTime, trimFraction, key.layout()
	case key.dataType == "varbinary":
		codec.Exact, codec.Fingerprint = func(k string) bool { return len(k) <= key.octets }, "binary"
	case key.dataType == "binary":
		// A UUID's text finds the row only if Load turns it into bytes.
		codec.Identify, codec.Exact = key.identifyBinary, func(k string) bool { return len(k) == key.octets }
	case key.dataType == "uuid":
		codec.Identify, codec.Exact = appendUUID, usualUUID
	default:
		if codec.text, err = s.newTextKey(ctx, db, key); err != nil {
			return codec, err
		}
		codec.Identify, codec.Exact = codec.text.identify, codec.text.exact
		if codec.Fingerprint = key.collation; codec.text.trims {
			codec.Fingerprint += " trimmed"
		}
		if key.labels != nil {
			codec.labels, err = codec.text.identifyLabels(ctx, db, key.labels)
		}
	}
	return codec, err
}

func (t *table) keyTypes() (types sqldb.KeyTypes) {
	for _, codec := range t.codecs {
		types = append(types, codec.KeyType)
	}
	return types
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
	var hexits [2 * uuidSize]byte
	n := 0
	for i := range len(key) {
		if key[i] == '-' && 0 < n && n < len(hexits) {
			continue
		}
		if n == len(hexits) {
			return dst, errNotUUID
		}
		hexits[n] = key[i]
		n++
	}
	out, err := hex.AppendDecode(dst, hexits[:]) // a short key leaves NULs, which fail
	if err != nil {
		return dst, errNotUUID
	}
	return out, nil
}

// usualUUID reports whether a valid UUID has its hyphens in the usual places, or has none.
func usualUUID(key string) bool {
	return len(key) == 2*uuidSize || len(key) == 2*uuidSize+4 && key[8] == '-' && key[13] == '-' && key[18] == '-' && key[23] == '-'
}

func formatUUID(b []byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// spell returns a key that the server sent as the text that stands for it.
func (c column) spell(stored any) string {
	if at, ok := stored.(time.Time); ok {
		return at.Format(c.layout())
	}
	text := sqldb.Spell(stored)
	switch {
	case c.binaryUUID() && len(text) == uuidSize:
		return formatUUID([]byte(text))
	case c.dataType == "bit":
		return strconv.FormatUint(bigEndian(text), 10)
	case c.isNumber():
		return trimZeros(text)
	case c.isTime():
		return trimFraction(text)
	}
	return text
}

// bind returns a key as a query argument of the column's own type, or false if
// no row can have it. Across types the server finds '7x' equal to 7.
func (c column) bind(key string) (any, bool) {
	switch {
	case c.kind() != doorlist.Text:
		return c.bindNumber(key)
	case c.dataType == "decimal":
		_, err := identifyDecimal(nil, key)
		return key, err == nil
	case c.isTime():
		b, err := c.identifyTime(nil, key)
		return string(b), err == nil
	case c.dataType == "enum":
		return c.bindLabel(key)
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

// placeholder stands for what bind returns. Text would be compared with a DECIMAL as a DOUBLE.
func (c column) placeholder(int) string {
	if c.dataType == "decimal" && c.kind() == doorlist.Text {
		return "CAST(? AS DECIMAL(65))"
	}
	return "?"
}

// storedSQL selects a value in the column's own character set, since the server's
// conversion would merge some characters, and a BIT or an ENUM as its number.
func (c column) storedSQL() string {
	switch {
	case c.dataType == "bit", c.dataType == "enum":
		return "CAST(" + c.sql() + " + 0 AS UNSIGNED)"
	case c.charset != "" && !storesUTF8(c.charset):
		return "CAST(" + c.sql() + " AS BINARY)"
	}
	return c.sql()
}

// literal returns as SQL a value that storedSQL has selected.
func (c column) literal(stored string) string {
	switch {
	case (c.isNumber() || c.dataType == "enum") && isNumber(stored):
		return stored
	case c.dataType == "uuid", c.isTime():
		return textLiteral("utf8mb4", stored)
	}
	return textLiteral(cmp.Or(c.charset, "binary"), stored)
}
