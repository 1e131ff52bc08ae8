package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// An affinity is the type that SQLite converts a column's values, and whatever
// is compared with them, to where it can. A column can still hold any type.
type affinity string

const (
	integerAffinity affinity = "INTEGER"
	textAffinity    affinity = "TEXT"
	blobAffinity    affinity = "BLOB"
	numericAffinity affinity = "NUMERIC" // of names that SQLite does not know, such as UUID
)

// The built-in collations.
const (
	binary = "BINARY"
	noCase = "NOCASE"
	rTrim  = "RTRIM"
)

// affinityOf follows "Datatypes In SQLite", section 3.1. It returns false for
// columns of floating-point numbers, and of no type, where 7 and '7' differ.
func affinityOf(declared string) (affinity, bool) {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(declared, word) })
	}
	switch {
	case has("INT"):
		return integerAffinity, true
	case has("CHAR", "CLOB", "TEXT"):
		return textAffinity, true
	case has("BLOB"):
		return blobAffinity, true
	case has("REAL", "FLOA", "DOUB"), declared == "", declared == "ANY": //nolint:misspell // SQLite matches these four letters
		return "", false
	}
	return numericAffinity, true
}

// A keyType says which keys SQLite's "=" finds equal.
type keyType struct {
	affinity  affinity
	collation string
}

func (t *table) judgeKey(ctx context.Context, tx *sql.Tx) (keyType, error) {
	unfit := func(problem, fix string) (keyType, error) {
		return keyType{}, &unfitError{fmt.Sprintf("key column %q of table %q %s", t.key.name, t.Table, problem), fix}
	}
	affinity, ok := affinityOf(t.key.declared)
	if !ok {
		return unfit(fmt.Sprintf("has the type %q, whose values have no one spelling", t.key.declared),
			"choose a unique column declared INTEGER, TEXT or BLOB")
	}
	var indexed []string
	for _, index := range t.unique {
		if len(index.parts) == 1 && index.parts[0].column == t.key.name && !index.partial {
			indexed = append(indexed, index.parts[0].collation)
		}
	}
	if slices.Contains(indexed, "") {
		return keyType{integerAffinity, binary}, nil
	}
	for _, collation := range indexed {
		if collation != binary && collation != noCase && collation != rTrim {
			return unfit("has the custom collation "+collation, "choose a column that uses BINARY, NOCASE or RTRIM")
		}
	}

	// No pragma gives a column's collation, but UNION removes duplicates by it.
	var distinct int
	var encoding string
	probe := fmt.Sprintf(`SELECT count(*), (SELECT encoding FROM pragma_encoding) FROM (SELECT %s FROM %s WHERE 0
		UNION SELECT 'a' UNION SELECT 'A' UNION SELECT 'b' UNION SELECT 'B' UNION SELECT 'a ')`, name(t.key.name), name(t.Table))
	if err := tx.QueryRowContext(ctx, probe).Scan(&distinct, &encoding); err != nil {
		return keyType{}, fmt.Errorf("finding the collation of column %q: %w", t.key.name, err)
	}
	collation := map[int]string{3: noCase, 4: rTrim, 5: binary}[distinct]
	switch {
	case !slices.Contains(indexed, collation):
		return unfit("has no unique index in its own collation, so a lookup would read the whole table",
			fmt.Sprintf("CREATE UNIQUE INDEX %s ON %s (%s);", name(t.Table+"_"+t.key.name+"_key"), name(t.Table), name(t.key.name)))
	case affinity != integerAffinity && encoding != "UTF-8":
		return unfit("is text in a "+encoding+" database", "choose an INTEGER column, or dump the database and load it into a UTF-8 one")
	case affinity == blobAffinity && collation != binary:
		return unfit("is a BLOB with the collation "+collation+", which applies to only some of its values", "declare it TEXT, or drop the collation")
	}
	return keyType{affinity, collation}, nil
}

// describe fills in how the guard is to compare keys.
func (k keyType) describe(t *doorlist.Table) {
	switch {
	case k.affinity == integerAffinity:
		t.Kind = doorlist.Signed
	case k.affinity != numericAffinity && k.collation == binary:
		t.Kind = doorlist.Text
	default:
		t.Kind, t.Identify = doorlist.Text, k.identify
	}
	t.Fingerprint = string(k.affinity) + " " + k.collation
	t.Binary, t.Exact = onlyPart(k.affinity == blobAffinity), exact
}

// exact is [doorlist.Table.Exact]. The built-in collations are simple enough to
// copy in full, but SQLite defines no result for text with a NUL or bad UTF-8.
func exact(key string) bool { return strings.IndexByte(key, 0) < 0 && utf8.ValidString(key) }

// numeral matches all text that SQLite might convert to a number. It stops
// reading at a NUL in some versions.
var numeral = regexp.MustCompile(`^[\s\v]*[-+]?[\d.]+([eE][-+]?\d*)?[\s\v]*(\x00|$)`)

func (k keyType) identify(dst []byte, key string) ([]byte, error) {
	if k.affinity == numericAffinity && numeral.MatchString(key) {
		// '007', '7.0' and '7e0' all equal 7, by SQLite's own rounding.
		if n, err := strconv.ParseInt(key, 10, 64); err != nil || strconv.FormatInt(n, 10) != key {
			return dst, doorlist.ErrUnjudged
		}
	}
	return k.fold(dst, key), nil
}

func (k keyType) fold(dst []byte, key string) []byte {
	switch k.collation {
	case rTrim:
		return append(dst, strings.TrimRight(key, " ")...)
	case noCase:
		for i, c := range []byte(key) {
			if c == 0 { // past a NUL, NOCASE compares only the length
				return append(dst, make([]byte, len(key)-i)...)
			}
			if 'A' <= c && c <= 'Z' {
				c += 'a' - 'A'
			}
			dst = append(dst, c)
		}
		return dst
	}
	return append(dst, key...)
}

// id returns the ID of a stored value, or false if no lookup can equal it.
func (k keyType) id(stored any) (doorlist.ID, bool) {
	switch {
	case k.affinity == integerAffinity:
		n, ok := integer(stored)
		return doorlist.ID{Int: n}, ok
	case k.collation == binary:
		return doorlist.ID{Text: spell(stored)}, stored != nil
	}
	return doorlist.ID{Text: string(k.fold(nil, spell(stored)))}, stored != nil
}

// integer returns the integer that a stored value equals, if there is one.
func integer(stored any) (int64, bool) {
	switch v := stored.(type) {
	case int64:
		return v, true
	case float64:
		return int64(v), v == math.Trunc(v) && v >= math.MinInt64 && v < math.MaxInt64
	}
	return 0, false
}

// spell returns a stored value as the key that finds it.
func spell(stored any) string {
	if text, ok := stored.(string); ok {
		return text
	}
	if n, ok := integer(stored); ok {
		return strconv.FormatInt(n, 10)
	}
	return sqldb.Spell(stored)
}

// bind returns a key as a query argument, or false if no row can have it.
func (k keyType) bind(key string) (any, bool) {
	if k.affinity == integerAffinity {
		return sqldb.BindSigned(key)
	}
	return key, true
}

// placeholder returns the SQL that compares a lookup's nth key with the column.
// Programs store the same bytes as text or as a blob, which are never equal, so
// where bytes are what counts it tries both.
func (k keyType) placeholder(n int) string {
	switch {
	case k.affinity == integerAffinity || k.collation != binary:
		return "?"
	case k.affinity == blobAffinity:
		return fmt.Sprintf("?%d, CAST(?%[1]d AS BLOB), CASE CAST(CAST(?%[1]d AS INTEGER) AS TEXT) WHEN ?%[1]d THEN CAST(?%[1]d AS INTEGER) END", n)
	}
	return fmt.Sprintf("?%d, CAST(?%[1]d AS BLOB)", n)
}
