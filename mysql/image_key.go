package mysql

import (
	"encoding/hex"
	"fmt"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist"
)

// logType returns the type that the log gives a key column.
func (c column) logType() byte {
	switch c.dataType {
	case "tinyint":
		return wire.MYSQL_TYPE_TINY
	case "smallint":
		return wire.MYSQL_TYPE_SHORT
	case "mediumint":
		return wire.MYSQL_TYPE_INT24
	case "int":
		return wire.MYSQL_TYPE_LONG
	case "bigint":
		return wire.MYSQL_TYPE_LONGLONG
	case "decimal":
		return wire.MYSQL_TYPE_NEWDECIMAL
	case "bit":
		return wire.MYSQL_TYPE_BIT
	case "year":
		return wire.MYSQL_TYPE_YEAR
	case "date":
		return wire.MYSQL_TYPE_DATE
	case "datetime":
		return wire.MYSQL_TYPE_DATETIME2
	case "timestamp":
		return wire.MYSQL_TYPE_TIMESTAMP2
	case "varchar", "varbinary":
		return wire.MYSQL_TYPE_VARCHAR
	}
	return wire.MYSQL_TYPE_STRING
}

// addLogged adds a value of c as the log encodes it.
func (b *partBuilder) addLogged(c *column, value string) error {
	// The log leaves out the trailing zero bytes of a fixed-size value.
	padded := func(size int) string { return value + strings.Repeat("\x00", max(0, size-len(value))) }
	switch c.dataType {
	case "char", "varchar", "varbinary":
		return b.add(value)
	case "binary":
		return b.add(padded(c.octets))
	case "uuid":
		return b.add(hex.EncodeToString([]byte(padded(uuidSize))))
	case "decimal":
		return b.add(decodeDecimal(value))
	case "bit":
		return b.addInt(int64(bigEndian(value)))
	case "year":
		if value == "\x00" {
			return b.addInt(0)
		}
		return b.addInt(firstYear - 1 + int64(value[0]))
	case "date":
		n := wire.FixedLengthInt([]byte(value))
		return b.add(fmt.Sprintf("%04d-%02d-%02d", n>>9, n>>5&15, n&31))
	case "datetime":
		n := bigEndian(value[:5])
		months := n >> 22 & (1<<17 - 1) // thirteen to a year, since a month can be zero
		return b.add(fmt.Sprintf("%04d-%02d-%02d %02d:%02d:%02d.%s", months/13, months%13, n>>17&31, n>>12&31, n>>6&63, n&63, decodeFraction(value[5:])))
	case "timestamp":
		return b.add(timestampText(int64(bigEndian(value[:4])), decodeFraction(value[4:])))
	}
	n, unused := wire.FixedLengthInt([]byte(value)), 64-8*len(value)
	if b.codec.Kind != doorlist.Signed { // the log has no signs
		return b.addInt(int64(n))
	}
	return b.addInt(int64(n<<unused) >> unused)
}

// decodeFraction returns the digits of a fraction of a second, of which a byte holds two.
func decodeFraction(value string) string { return fmt.Sprintf("%0*d", 2*len(value), bigEndian(value)) }

// decodeDecimal prints a DECIMAL with no fraction. From its end, each four bytes hold
// nine digits. Its first bit is flipped, and then all are if it is negative.
func decodeDecimal(value string) string {
	bytes, sign := []byte(value), ""
	if len(bytes) == 0 {
		return ""
	}
	if bytes[0] ^= 0x80; bytes[0] >= 0x80 {
		sign = "-"
		for i := range bytes {
			bytes[i] = ^bytes[i]
		}
	}
	var text []byte
	for len(bytes) > 0 {
		size := (len(bytes)-1)%4 + 1
		text, bytes = fmt.Appendf(text, "%09d", bigEndian(borrow(bytes[:size]))), bytes[size:]
	}
	return sign + trimZeros(string(text))
}
