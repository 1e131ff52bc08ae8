package postgres

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/doorlist-go/doorlist"
)

// A keyType says how the server compares the keys of one column.
type keyType struct {
	kind doorlist.Kind
	// sql is the column's type, without its length or domain.
	sql string
	// identify is [doorlist.Table.Identify].
	identify func(dst []byte, key string) ([]byte, error)
	// exact is [doorlist.Table.Exact]. It holds for one spelling of each identity,
	// since a Load that compares as text, as with "= ANY($1::text[])", tells the others apart.
	exact func(key string) bool
	// opaque says why only the server can compare any key, if that is so.
	opaque string
}

const byteaType = "pg_catalog.bytea"

func (db *DB) keyTypeOf(ctx context.Context, t *table) (*keyType, error) {
	k := &keyType{kind: doorlist.Text, sql: t.key.typeSchema + "." + t.key.typeName}
	switch k.sql {
	case "pg_catalog.int2", "pg_catalog.int4", "pg_catalog.int8":
		k.kind = doorlist.Signed
		return k, nil
	case byteaType:
		return k, nil
	case "pg_catalog.uuid":
		k.identify, k.exact = identifyUUID, canonicalUUID
		return k, nil
	case "pg_catalog.text", "pg_catalog.varchar":
		k.identify, k.exact = identifyText, func(string) bool { return true }
	case "pg_catalog.bpchar":
		k.identify = func(dst []byte, key string) ([]byte, error) { return identifyText(dst, strings.TrimRight(key, " ")) }
		k.exact = func(key string) bool { return !strings.HasSuffix(key, " ") }
	case t.key.typeSchema + ".citext":
	default:
		return nil, fmt.Errorf("column %q of table %q has the type %s, whose keys cannot be compared outside the server: "+
			"use a unique column of an integer type, text, varchar, char, citext, bytea or uuid", t.key.name, t.name, t.key.typeName)
	}

	var encoding string
	if err := db.control.QueryRowContext(ctx, `SELECT current_setting('server_encoding')`).Scan(&encoding); err != nil {
		return nil, err
	}
	switch {
	case encoding != "UTF8":
		return nil, fmt.Errorf("column %q of table %q is text in the encoding %s, and only UTF8 is supported: "+
			"use an integer, bytea or uuid column as the key", t.key.name, t.name, encoding)
	case !t.key.typeVisible:
		return nil, fmt.Errorf("column %q of table %q would be compared as plain text, since the operators of its type "+
			"are off the search path: add %s to search_path in doorlist's URL", t.key.name, t.name, t.key.typeSchema)
	case !t.key.deterministic:
		k.leaveToServer("its collation is nondeterministic")
	case k.identify == nil:
		return k, db.learnCitext(ctx, k)
	}
	return k, nil
}

func (k *keyType) leaveToServer(reason string) {
	k.opaque, k.exact = reason, nil
	k.identify = func(dst []byte, key string) ([]byte, error) {
		if err := validText(key); err != nil {
			return dst, err
		}
		return dst, doorlist.ErrUnjudged
	}
}

// key returns the key that the server prints as text.
func (k *keyType) key(text string) (string, error) {
	if k.sql != byteaType {
		return text, nil
	}
	raw, err := hex.DecodeString(strings.TrimPrefix(text, `\x`))
	return string(raw), err
}

// appendID appends the ID of the stored key that the server prints as text.
// An unjudged key has none and needs none: no judged key is equal to it.
func (k *keyType) appendID(ids []doorlist.ID, text string) ([]doorlist.ID, error) {
	if k.kind == doorlist.Signed {
		n, err := strconv.ParseInt(text, 10, 64)
		return append(ids, doorlist.ID{Int: n}), err
	}
	key, err := k.key(text)
	if err == nil && k.identify != nil {
		var identity []byte
		identity, err = k.identify(nil, key)
		if errors.Is(err, doorlist.ErrUnjudged) {
			return ids, nil
		}
		if key != string(identity) {
			key = string(identity)
		}
	}
	return append(ids, doorlist.ID{Text: key}), err
}

var (
	errNotText = fmt.Errorf("%w: it must be UTF-8 with no NUL", doorlist.ErrInvalidKey)
	errNotUUID = fmt.Errorf("%w: it must be a UUID", doorlist.ErrInvalidKey)
)

func validText(key string) error {
	if !utf8.ValidString(key) || strings.IndexByte(key, 0) >= 0 {
		return errNotText
	}
	return nil
}

func identifyText(dst []byte, key string) ([]byte, error) {
	return append(dst, key...), validText(key)
}

// canonicalUUID reports whether a valid UUID is spelled as the server prints it.
func canonicalUUID(key string) bool {
	return len(key) == 36 && key[8] == '-' && key[13] == '-' && key[18] == '-' && key[23] == '-' && !strings.ContainsAny(key, "ABCDEF")
}

// identifyUUID reads the spellings that the server does: either case, optional
// braces, and an optional hyphen between any two groups of four digits.
func identifyUUID(dst []byte, key string) ([]byte, error) {
	if strings.HasPrefix(key, "{") && strings.HasSuffix(key, "}") {
		key = key[1 : len(key)-1]
	}
	for group := range 8 {
		if group > 0 {
			key = strings.TrimPrefix(key, "-")
		}
		if len(key) < 4 {
			return dst, errNotUUID
		}
		var err error
		if dst, err = hex.AppendDecode(dst, []byte(key[:4])); err != nil {
			return dst, errNotUUID
		}
		key = key[4:]
	}
	if key != "" {
		return dst, errNotUUID
	}
	return dst, nil
}
