package postgres

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A keyPart is one column of a key, and how the server compares it.
//
// Exact holds for one spelling of each identity, since a Load that compares as
// text, as with "= ANY($1::text[])", tells the others apart.
type keyPart struct {
	sqldb.KeyType
	column
	// lower is set if the part is lower() of the column.
	lower bool
	// layout is set for a date or a time.
	layout timeLayout
	// opaque says why only the server can compare any key, if that is so.
	opaque string
}

// errNoSpelling is for a stored value that no key names, such as NaN or a date BC.
var errNoSpelling = errors.New("no key has this value")

func always(string) bool { return true }

// keyPart takes a name that [sqldb.Schema.Key] has returned.
func (db *DB) keyPart(ctx context.Context, t *table, name string) (*keyPart, error) {
	c, plain := t.column(name)
	if !plain {
		c, _ = t.column(strings.TrimSuffix(strings.TrimPrefix(name, "lower("), ")"))
	}
	p := &keyPart{column: c, lower: !plain, KeyType: sqldb.KeyType{Kind: doorlist.Text, Fingerprint: c.typeName, Exact: always}}
	switch digits, whole := c.wholeDigits(); {
	case c.generated == virtualColumn:
		return nil, t.unfitColumn(c, "is virtual, so neither feed has its values: make it STORED")
	case c.is("int2", "int4", "int8"), whole && digits <= 18:
		p.KeyType = sqldb.KeyType{Kind: doorlist.Signed, Fingerprint: "integer"}
	case whole:
		p.Identify = identifyDigits
	case c.is("bytea"):
		p.Binary, p.Exact = true, nil
	case c.is("uuid"):
		p.Identify, p.Exact = identifyUUID, canonicalUUID
	case c.is("bool"):
		p.Identify = identifyBoolean
	case c.temporal():
		p.layout = map[string]timeLayout{"date": dateLayout, "timestamp": localLayout, "timestamptz": instantLayout}[c.typeName]
		p.Identify = p.layout.identify
	case c.enum, c.is("text", "varchar", "bpchar"), c.typeName == "citext":
		return p, db.learnText(ctx, t, p)
	default:
		return nil, t.unfitColumn(c, "has the type "+c.typeName+", whose keys cannot be compared outside the server: use columns of "+
			"an integer type, numeric with a scale of 0, text, varchar, char, citext, bytea, uuid, boolean, date, timestamp or an enum")
	}
	return p, nil
}

func (t *table) unfitColumn(c column, why string) error {
	return fmt.Errorf("column %q of table %q %s", c.name, t.lookup.Table, why)
}

// wholeDigits returns the most digits of a numeric column that has no fraction.
func (c column) wholeDigits() (digits int, whole bool) {
	// Past a header of 4, the precision is above 16 bits, and the scale is the low 11, signed.
	precision, scale := (c.typmod-4)>>16, ((c.typmod-4)&0x7ff^0x400)-0x400
	return precision - scale, c.is("numeric") && c.typmod >= 4 && scale <= 0
}

// learnText takes any text as an enum's key: a label can be added at any time, and
// no barrier comes before the answer that a key is invalid.
func (db *DB) learnText(ctx context.Context, t *table, p *keyPart) error {
	switch encoding := db.server.Load().encoding; {
	case encoding != "UTF8":
		return t.unfitColumn(p.column, "is text in the encoding "+encoding+", and only UTF8 is supported: use an integer, bytea or uuid column as the key")
	case !p.typeUsable:
		return t.unfitColumn(p.column, "has a type that the role may not use: GRANT USAGE ON SCHEMA "+p.typeSchema+" TO "+quote(db.config.User)+";")
	case !p.typeVisible && !p.enum:
		return t.unfitColumn(p.column, "would be compared as plain text, since the operators of its type "+
			"are off the search path: add "+p.typeSchema+" to search_path in doorlist's URL")
	case !p.deterministic:
		p.leaveToServer("its collation is nondeterministic")
	case p.lower:
		return db.learnCases(ctx, p, p.collation)
	case p.is("bpchar"):
		p.Identify = func(dst []byte, key string) ([]byte, error) { return identifyText(dst, strings.TrimRight(key, " ")) }
		p.Exact = func(key string) bool { return !strings.HasSuffix(key, " ") }
	case p.enum, p.is("text", "varchar"):
		p.Identify, p.Fingerprint = identifyText, "text"
	default:
		return db.learnCases(ctx, p, `"default"`) // which citext uses, whatever the column's
	}
	return nil
}

func (p *keyPart) leaveToServer(reason string) {
	p.opaque, p.Exact, p.Fingerprint = reason, nil, "unjudged"
	p.Identify = func(dst []byte, key string) ([]byte, error) {
		if err := validText(key); err != nil {
			return dst, err
		}
		return dst, doorlist.ErrUnjudged
	}
}

// label is the part as a lookup names it.
func (p *keyPart) label() string {
	if p.lower {
		return p.lowered()
	}
	return p.name
}

// compared is the part in a comparison: see [column.operand].
func (p *keyPart) compared(prefix string) string {
	if p.lower {
		return "lower(" + p.operand(prefix) + "::text)"
	}
	return p.operand(prefix)
}

// lowerOf is SQL for the lower case of a value, by the rules of the column.
func (p *keyPart) lowerOf(value string) string {
	return "lower(" + value + "::text COLLATE " + p.collation + ")"
}

// spell returns the key that the server prints as text.
func (p *keyPart) spell(text string) (string, error) {
	switch {
	case p.Binary:
		raw, err := hex.DecodeString(strings.TrimPrefix(text, `\x`))
		return string(raw), err
	case p.layout != "":
		return p.layout.spell(text)
	case p.is("bool"):
		return fmt.Sprint(strings.HasPrefix(text, "t")), nil
	case text == "NaN" && p.is("numeric"):
		return "", errNoSpelling
	}
	return text, nil
}
