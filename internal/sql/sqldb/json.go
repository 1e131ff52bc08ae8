package sqldb

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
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

// appendJSON appends a value from a database/sql driver to dst.
func appendJSON(dst []byte, format Format, value any) ([]byte, error) {
	switch v := value.(type) {
	case string:
		if format == Native {
			format = Text
		}
		return appendBytes(dst, format, []byte(v)), nil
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
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), b), '"')
	}
	text := string(b)
	switch format {
	case Number:
		b = trimZeroFill(b)
		fallthrough
	case JSON:
		if out := bytes.NewBuffer(dst); json.Compact(out, b) == nil {
			return out.Bytes()
		}
	case LocalTime, UTCTime:
		if _, err := time.Parse(time.DateTime, text); err == nil {
			text = strings.Replace(text, " ", "T", 1)
			if format == UTCTime {
				text += "Z"
			}
		} else if _, err := time.Parse(time.DateTime+"Z07:00", text); err == nil {
			text = strings.Replace(text, " ", "T", 1)
		}
	}
	return appendString(dst, text)
}

// trimZeroFill drops the leading zeros of a ZEROFILL column, which JSON forbids.
func trimZeroFill(number []byte) []byte {
	for len(number) > 1 && number[0] == '0' && '0' <= number[1] && number[1] <= '9' {
		number = number[1:]
	}
	return number
}

// appendString appends text to dst as a JSON string.
func appendString(dst []byte, text string) []byte {
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // neither a string nor a buffer can fail
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
