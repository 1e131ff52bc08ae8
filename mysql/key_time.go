package mysql

import (
	"fmt"
	"strings"
	"time"

	"github.com/doorlist-go/doorlist"
)

// timeLayout is that of the identity of a DATETIME or a TIMESTAMP, which is in UTC.
const timeLayout = time.DateTime + ".999999"

func (c column) isTime() bool {
	return c.dataType == "date" || c.dataType == "datetime" || c.dataType == "timestamp"
}

func (c column) layout() string {
	if c.dataType == "date" {
		return time.DateOnly
	}
	return timeLayout
}

var errNotTime = fmt.Errorf("%w: spell a real day as 2006-01-02, and a time as 2006-01-02 15:04:05, "+
	"with no finer a fraction than the column has", doorlist.ErrInvalidKey)

// identifyTime takes a time as the server or a row's JSON spells it. The server
// would round a finer fraction for an index, and not for a comparison.
func (c column) identifyTime(dst []byte, key string) ([]byte, error) {
	layout := c.layout()
	if c.dataType != "date" && strings.Contains(key, "T") {
		layout = "2006-01-02T15:04:05"
	}
	if c.dataType == "timestamp" {
		key = strings.TrimSuffix(key, "Z")
	}
	at, err := time.Parse(layout, key)
	_, fraction, _ := strings.Cut(trimFraction(key), ".")
	if err != nil || at.Year() == 0 || len(fraction) > c.size() || strings.Contains(key, ",") {
		return dst, errNotTime
	}
	return at.AppendFormat(dst, c.layout()), nil
}

// exactTime reports whether a valid key is spelled as the server would.
func exactTime(key string) bool { return !strings.ContainsAny(key, "TZ") }

// trimFraction turns a time as the server prints it into its identity.
func trimFraction(text string) string {
	if !strings.Contains(text, ".") {
		return text
	}
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

// timestampText prints a TIMESTAMP as the server does in UTC. fraction is its digits.
func timestampText(seconds int64, fraction string) string {
	return time.Unix(seconds, 0).UTC().Format(time.DateTime) + "." + fraction
}
