package sqldb

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"
)

// A Format says how a column's values appear in JSON, where the driver's Go
// type does not settle it.
type Format uint8

// The formats. Numbers, booleans and NULL that the driver has decoded appear as
// themselves in all of them.
const (
	Native    Format = iota // a string as Text, bytes as Binary, a time.Time in UTC
	Text                    // a string; bytes that are not UTF-8 as Binary
	Binary                  // base64
	Number                  // the same digits; NaN and Infinity as strings
	JSON                    // embedded; as Text if it is not valid
	Date                    // 2006-01-02
	LocalTime               // RFC 3339 with no zone; a zero date as Text
	UTCTime                 // RFC 3339 in UTC; a zero date as Text
	Float32                 // a float that the driver has widened, with its own few digits
)

// spare is the room left after a value, so that the narrow columns which follow
// a wide one do not move it.
const spare = 512

// appendJSON appends a value from a database/sql driver to dst.
func appendJSON(dst []byte, format Format, value any) ([]byte, error) {
	switch v := value.(type) {
	case string:
		if format == Native {
			format = Text
		}
		return appendBytes(dst, format, unsafe.Slice(unsafe.StringData(v), len(v))), nil // only read, and may be wide
	case []byte:
		return appendBytes(dst, format, v), nil
	case time.Time:
		switch format {
		case Date:
			return appendString(dst, v.Format(time.DateOnly)), nil
		case LocalTime:
			return appendString(dst, v.Format("2006-01-02T15:04:05.999999999")), nil
		}
		return appendString(dst, v.UTC().Format(time.RFC3339Nano)), nil
	case int64:
		return strconv.AppendInt(dst, v, 10), nil
	case float64:
		if math.IsNaN(v) {
			return appendString(dst, "NaN"), nil
		}
		if math.IsInf(v, 0) {
			return appendString(dst, map[bool]string{true: "Infinity", false: "-Infinity"}[v > 0]), nil
		}
		if format == Float32 {
			value = float32(v)
		}
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encoding a %T as JSON: %w", value, err)
	}
	return append(dst, encoded...), nil
}

func appendBytes(dst []byte, format Format, b []byte) []byte {
	if format == Native || format == Binary || !utf8.Valid(b) {
		dst = slices.Grow(dst, base64.StdEncoding.EncodedLen(len(b))+spare)
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), b), '"')
	}
	switch format {
	case Number, JSON:
		value := b
		if format == Number {
			value = trimZeroFill(b)
		}
		if out := bytes.NewBuffer(slices.Grow(dst, len(b)+spare)); json.Compact(out, value) == nil {
			return out.Bytes()
		}
	case LocalTime, UTCTime:
		text := string(b)
		if _, err := time.Parse(time.DateTime, text); err == nil {
			text = strings.Replace(text, " ", "T", 1)
			if format == UTCTime {
				text += "Z"
			}
		} else if _, err := time.Parse(time.DateTime+"Z07:00", text); err == nil {
			text = strings.Replace(text, " ", "T", 1)
		}
		return appendString(dst, text)
	}
	return appendString(dst, b)
}

// trimZeroFill drops the leading zeros of a ZEROFILL column, which JSON forbids.
func trimZeroFill(number []byte) []byte {
	for len(number) > 1 && number[0] == '0' && '0' <= number[1] && number[1] <= '9' {
		number = number[1:]
	}
	return number
}

// appendString appends valid UTF-8 to dst as a JSON string. Package json would
// copy a wide value three times.
func appendString[T string | []byte](dst []byte, text T) []byte {
	size := len(text) + 2
	for i := range len(text) {
		if needsEscape(text[i]) {
			size += len(escape(text[i])) - 1
		}
	}
	if cap(dst)-len(dst) < size {
		dst = slices.Grow(dst, size+min(size, spare))
	}
	dst = append(dst, '"')
	start := 0
	for i := 0; size > len(text)+2 && i < len(text); i++ {
		if needsEscape(text[i]) {
			dst = append(append(dst, text[start:i]...), escape(text[i])...)
			start = i + 1
		}
	}
	return append(append(dst, text[start:]...), '"')
}

func needsEscape(c byte) bool { return c < ' ' || c == '"' || c == '\\' }

func escape(c byte) string {
	if i := strings.IndexByte("\"\\\b\f\n\r\t", c); i >= 0 {
		return `\"\\\b\f\n\r\t`[2*i : 2*i+2]
	}
	return fmt.Sprintf(`\u%04x`, c)
}
