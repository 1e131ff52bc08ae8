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
	"github.com/doorlist-go/doorlist/internal/core/keytext"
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

// wholeDecimal matches the decimal types whose values all fit an integer.
var wholeDecimal = regexp.MustCompile(`^(DECIMAL|NUMERIC|DEC|NUMBER)\s*\(\s*([1-9]|1[0-8])\s*(,\s*0\s*)?\)$`)

// affinityOf follows "Datatypes In SQLite", section 3.1. It returns false for
// columns of floating-point numbers, and of no type, where 7 and '7' differ.
func affinityOf(declared string) (affinity, bool) {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(declared, word) })
	}
	switch {
	case has("INT"), wholeDecimal.MatchString(declared): // NUMERIC affinity compares as INTEGER does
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

// A keyColumn says which values of a column SQLite's "=" finds equal.
type keyColumn struct {
	name      string
	affinity  affinity
	collation string
	isUUID    bool // it is looked up by [16]byte
}

func columnNames(columns []keyColumn) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.name
	}
	return names
}

func findColumn(columns []keyColumn, name string) (keyColumn, bool) {
	if i := slices.IndexFunc(columns, func(c keyColumn) bool { return c.name == name }); i >= 0 {
		return columns[i], true
	}
	return keyColumn{}, false
}

// searchedBy reports whether the column's part of an index compares as the column does.
func (k keyColumn) searchedBy(p indexPart) bool {
	return p.collation == "" || p.collation == k.collation
}

func (t *table) judgeColumns(ctx context.Context, tx *sql.Tx, names []string) (_ []keyColumn, err error) {
	columns := make([]keyColumn, len(names))
	for i := 0; err == nil && i < len(names); i++ {
		columns[i], err = t.judgeColumn(ctx, tx, names[i])
	}
	return columns, err
}

func (t *table) judgeColumn(ctx context.Context, tx *sql.Tx, column string) (keyColumn, error) {
	unfit := func(problem, fix string) (keyColumn, error) {
		return keyColumn{}, &unfitError{detail: fmt.Sprintf("key column %q of table %q %s", column, t.Table, problem), fix: fix}
	}
	declared := t.column(column).declared
	affinity, ok := affinityOf(declared)
	if !ok {
		return unfit(fmt.Sprintf("has the type %q, whose values have no one spelling", declared),
			"choose a column declared INTEGER, TEXT or BLOB")
	}
	if slices.Contains(t.storage, indexPart{column: column}) { // the rowid
		return keyColumn{name: column, affinity: integerAffinity, collation: binary}, nil
	}

	// No pragma gives a column's collation, but UNION removes duplicates by it.
	var distinct int
	var encoding string
	probe := fmt.Sprintf(`SELECT count(*), (SELECT encoding FROM pragma_encoding) FROM (SELECT %s FROM %s WHERE 0
		UNION SELECT 'a' UNION SELECT 'A' UNION SELECT 'b' UNION SELECT 'B' UNION SELECT 'a ')`, name(column), name(t.Table))
	err := tx.QueryRowContext(ctx, probe).Scan(&distinct, &encoding)
	collation := map[int]string{3: noCase, 4: rTrim, 5: binary}[distinct]
	switch {
	case err != nil && !strings.Contains(err.Error(), "no such collation"):
		return keyColumn{}, fmt.Errorf("finding the collation of column %q: %w", column, err)
	case collation == "" || t.hasCustomIndexesOnly(column):
		return unfit("has a custom collation", "choose a column that uses BINARY, NOCASE or RTRIM")
	case affinity != integerAffinity && encoding != "UTF-8":
		return unfit("is text in a "+encoding+" database", "choose an INTEGER column, or dump the database and load it into a UTF-8 one")
	case affinity == blobAffinity && collation != binary:
		return unfit("is a BLOB with the collation "+collation+", which applies to only some of its values", "declare it TEXT, or drop the collation")
	}
	return keyColumn{name: column, affinity: affinity, collation: collation}, nil
}

// hasCustomIndexesOnly reports whether the column's indexes all have collations that are
// not built in. The probe could take one that this process has registered for BINARY.
func (t *table) hasCustomIndexesOnly(column string) (custom bool) {
	for _, i := range t.indexes {
		for _, p := range i.parts {
			if p.column == column && slices.Contains([]string{binary, noCase, rTrim}, p.collation) {
				return false
			}
			custom = custom || p.column == column
		}
	}
	return custom
}

// keyType says how the guard is to compare the column's keys.
func (k keyColumn) keyType() sqldb.KeyType {
	if k.isUUID {
		return sqldb.KeyType{Kind: doorlist.Text, Binary: true}
	}
	t := sqldb.KeyType{Kind: doorlist.Text, Binary: k.affinity == blobAffinity, Exact: exact, Fingerprint: string(k.affinity) + " " + k.collation}
	if k.affinity == integerAffinity {
		t.Kind = doorlist.Signed
	} else if k.affinity == numericAffinity || k.collation != binary {
		t.Identify = k.identify
	}
	return t
}

// exact is [doorlist.Table.Exact]. The built-in collations are simple enough to
// copy in full, but SQLite defines no result for text with a NUL or bad UTF-8.
func exact(key string) bool { return strings.IndexByte(key, 0) < 0 && utf8.ValidString(key) }

// numeral matches all text that SQLite might convert to a number. It stops
// reading at a NUL in some versions.
var numeral = regexp.MustCompile(`^[\s\v]*[-+]?[\d.]+([eE][-+]?\d*)?[\s\v]*(\x00|$)`)

func (k keyColumn) identify(dst []byte, key string) ([]byte, error) {
	if k.affinity == numericAffinity && numeral.MatchString(key) {
		// '007', '7.0' and '7e0' all equal 7, by SQLite's own rounding.
		if n, err := strconv.ParseInt(key, 10, 64); err != nil || strconv.FormatInt(n, 10) != key {
			return dst, doorlist.ErrUnjudged
		}
	}
	return k.fold(dst, key), nil
}

func (k keyColumn) fold(dst []byte, key string) []byte {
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
func (k keyColumn) id(stored any) (doorlist.ID, bool) {
	switch {
	case k.isUUID:
		id, ok := keytext.ParseUUID(spellUUID(stored))
		return doorlist.ID{Text: string(id[:])}, ok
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

// hasOneForm reports whether all the values that a key finds are equal to each other.
func (k keyColumn) hasOneForm() bool {
	return !k.isUUID && (k.affinity == integerAffinity || k.collation != binary)
}

// forms returns the values that a key finds. Programs store the same bytes as text
// or as a blob, which are never equal, so where bytes are what counts it has both.
func (k keyColumn) forms(key string) []any {
	n, err := strconv.ParseInt(key, 10, 64)
	switch {
	case k.isUUID:
		return uuidForms(key)
	case k.affinity == integerAffinity && err != nil:
		return nil
	case k.affinity == integerAffinity:
		return []any{n}
	case k.hasOneForm():
		return []any{key}
	case k.affinity == blobAffinity && strconv.FormatInt(n, 10) == key:
		return []any{key, []byte(key), n}
	}
	return []any{key, []byte(key)}
}
