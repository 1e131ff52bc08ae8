package postgres

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/doorlist-go/doorlist"
)

// A timeLayout is the one spelling of the keys of a date or time column, which is
// that of its values in JSON.
type timeLayout string

const (
	dateLayout    timeLayout = time.DateOnly
	localLayout   timeLayout = "2006-01-02T15:04:05.999999"
	instantLayout timeLayout = localLayout + "Z"
)

var errNotTime = fmt.Errorf("%w: a date is spelled 2006-01-02, a timestamp 2006-01-02T15:04:05 with any fraction "+
	"but no trailing zero, and one with a time zone the same in UTC, with a Z", doorlist.ErrInvalidKey)

func isInfinity(text string) bool { return text == "infinity" || text == "-infinity" }

func (l timeLayout) identify(dst []byte, key string) ([]byte, error) {
	if isInfinity(key) {
		return append(dst, key...), nil
	}
	if t, err := time.Parse(string(l), key); err == nil && t.Year() > 0 {
		if longer := t.AppendFormat(dst, string(l)); string(longer[len(dst):]) == key {
			return longer, nil
		}
	}
	return dst, errNotTime
}

// spell reads the server's ISO text, in any time zone. A zone can move the first and
// last days that a key can name into years that package time does not parse.
func (l timeLayout) spell(text string) (string, error) {
	if isInfinity(text) {
		return text, nil
	}
	rest, beforeChrist := strings.CutSuffix(text, " BC")
	digits, rest, _ := strings.Cut(rest, "-")
	year, err := strconv.Atoi(digits)
	if beforeChrist {
		year = 1 - year
	}
	const longest = "01-02T15:04:05-07:00:00"
	layout := longest[:min(len(rest), len("01-02T15:04:05"))]
	if zone := strings.LastIndexAny(rest, "+-"); zone > len("01-02") {
		layout = longest[:min(len(layout)+len(rest)-zone, len(longest))]
	}
	t, restErr := time.Parse(layout, strings.Replace(rest, " ", "T", 1)) // in the year 0, which has a leap day
	if err != nil || restErr != nil {
		return "", fmt.Errorf("%q is not a date or a time in the ISO style", text)
	}
	_, offset := t.Zone()
	t = time.Date(year, t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second()-offset, t.Nanosecond(), time.UTC)
	if t.Year() < 1 || t.Year() > 9999 {
		return "", errNoSpelling
	}
	return t.Format(string(l)), nil
}
