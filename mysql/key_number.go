package mysql

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

const (
	// int64Digits is the most digits of which every number fits an int64.
	int64Digits = 18
	// maxDigits is the most that a DECIMAL has.
	maxDigits = 65

	firstYear, lastYear = 1901, 2155
)

// isInteger reports whether the column is one of TINYINT to BIGINT.
func (c column) isInteger() bool {
	switch c.dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		return true
	}
	return false
}

func (c column) isNumber() bool { return c.kind() != doorlist.Text || c.dataType == "decimal" }

// size returns the first number in the column's type, such as the 3 of datetime(3), or 0.
func (c column) size() int {
	_, rest, _ := strings.Cut(c.fullType, "(")
	n, _ := strconv.Atoi(rest[:len(rest)-len(strings.TrimLeft(rest, digits))])
	return n
}

const digits = "0123456789"

// kind returns the kind of a key column.
func (c column) kind() doorlist.Kind {
	switch {
	case c.dataType == "bit", c.isInteger() && strings.Contains(c.fullType, "unsigned"):
		return doorlist.Unsigned
	case c.dataType == "year", c.isInteger(), c.dataType == "decimal" && c.size() <= int64Digits:
		return doorlist.Signed
	}
	return doorlist.Text
}

// bindNumber is [column.bind] for a column whose kind is not text.
func (c column) bindNumber(key string) (any, bool) {
	n, err := strconv.ParseUint(key, 10, 64)
	switch {
	case c.dataType == "year": // the server would take 70 for 1970
		return n, err == nil && (n == 0 || firstYear <= n && n <= lastYear)
	case c.dataType == "bit":
		return n, err == nil && n>>c.size() == 0
	case err != nil:
		return sqldb.BindSigned(key)
	}
	return n, true
}

var errNotDecimal = fmt.Errorf("%w: it is not a plain decimal integer", doorlist.ErrInvalidKey)

// identifyDecimal takes the one spelling of a number that may be too long for an int64.
func identifyDecimal(dst []byte, key string) ([]byte, error) {
	if !isNumber(key) || len(strings.TrimPrefix(key, "-")) > maxDigits || key != trimZeros(key) || strings.HasPrefix(key, "-0") {
		return dst, errNotDecimal
	}
	return append(dst, key...), nil
}

func isNumber(text string) bool {
	text = strings.TrimPrefix(text, "-")
	return text != "" && strings.Trim(text, digits) == ""
}

// trimZeros undoes ZEROFILL, which no negative number has.
func trimZeros(number string) string { return cmp.Or(strings.TrimLeft(number, "0"), "0") }

// parseInt reads a signed or an unsigned integer as [doorlist.ID] holds it.
func parseInt(text string) (int64, error) {
	if strings.HasPrefix(text, "-") {
		return strconv.ParseInt(text, 10, 64)
	}
	n, err := strconv.ParseUint(text, 10, 64)
	return int64(n), err
}

func bigEndian(bytes string) (n uint64) {
	for i := range len(bytes) {
		n = n<<8 | uint64(bytes[i])
	}
	return n
}
