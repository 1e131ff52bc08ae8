package keyfile

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
)

// What spreadsheets and data frames make of a key that is all digits.
var (
	// Without a mark or a plus, 12e45 is more likely to be hexadecimal.
	scientific = regexp.MustCompile(`^-?\d([.,]\d+[Ee]\+?|[Ee]\+)\d+$`)
	markedText = regexp.MustCompile(`^'\d+$`)

	wholeWithPoint = wholeNumber(`\.`, `,`)
	wholeWithComma = wholeNumber(`,`, `\.`)
)

// wholeNumber matches 1001.0, 12,003, 12 003.00 and India's 1,00,000, and
// captures what comes before the decimal mark.
func wholeNumber(mark, thousands string) *regexp.Regexp {
	group := `[` + thousands + ` '’\x{A0}\x{202F}]`
	return regexp.MustCompile(`^(-?(?:\d+|[1-9]\d{0,2}(?:` + group + `\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}))(?:` + mark + `0+)?$`)
}

// numberMarks are the ordinary characters of which such a number has at least one.
const numberMarks = ".,'+"

func hasNumberMark(block []byte) bool {
	return strings.ContainsFunc(numberMarks, func(mark rune) bool { return bytes.ContainsRune(block, mark) })
}

// mayBeFormatted spares nearly all keys the patterns above.
func mayBeFormatted(key []byte) (marked bool) {
	if len(key) == 0 || !isDigit(key[len(key)-1]) {
		return false
	}
	for _, c := range key {
		switch {
		case isDigit(c) || c == '-' || c == 'e' || c == 'E':
		case c == ' ' || c > '~' || strings.IndexByte(numberMarks, c) >= 0:
			marked = true
		default:
			return false
		}
	}
	return marked && !isIPv4(key)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// isIPv4 keeps 192.168.100.200 from being taken for 192 billion.
func isIPv4(key []byte) bool {
	if bytes.Count(key, []byte{'.'}) != 3 {
		return false
	}
	_, err := netip.ParseAddr(string(key))
	return err == nil
}

func isFormattedNumber(text []byte) bool {
	return mayBeFormatted(text) && (wholeWithPoint.Match(text) || wholeWithComma.Match(text) || scientific.Match(text))
}

// plainNumber returns the digits of a formatted whole number, and any other key
// as it is. It does not guess: 1.0 may be a version, and 12.000 twelve.
func (f Format) plainNumber(key []byte) ([]byte, error) {
	point, comma := digitsOf(wholeWithPoint, key), digitsOf(wholeWithComma, key)
	const formatted = "looks like an integer that a spreadsheet formatted: pass "
	const otherMark = "is no whole number under --decimal-mark %s: if the file's mark is a %s, say so to read it as %s; otherwise correct it" + orExact
	switch {
	case scientific.Match(key):
		return nil, errors.New("looks like an integer that was saved as a float, which may have lost digits: export the column as text" + orExact)
	case markedText.Match(key):
		return nil, errors.New("begins with the apostrophe by which a spreadsheet marks text: remove it" + orExact)
	case f.DecimalMark == '.' && point != nil:
		return point, nil
	case f.DecimalMark == ',' && comma != nil:
		return comma, nil
	case f.DecimalMark == ',' && point != nil:
		return nil, fmt.Errorf(otherMark, "comma", "point", point)
	case f.DecimalMark == '.' && comma != nil:
		return nil, fmt.Errorf(otherMark, "point", "comma", comma)
	case point != nil && comma != nil && !bytes.Equal(point, comma):
		return nil, fmt.Errorf(formatted+"--decimal-mark point to read it as %s or --decimal-mark comma as %s"+orExact, point, comma)
	case point != nil:
		return nil, fmt.Errorf(formatted+"--decimal-mark point to read it as %s"+orExact, point)
	case comma != nil:
		return nil, fmt.Errorf(formatted+"--decimal-mark comma to read it as %s"+orExact, comma)
	}
	return key, nil
}

// digitsOf returns the sign and digits of a key that whole matches, or nil.
func digitsOf(whole *regexp.Regexp, key []byte) (digits []byte) {
	if match := whole.FindSubmatch(key); match != nil {
		for _, c := range match[1] {
			if c == '-' || isDigit(c) {
				digits = append(digits, c)
			}
		}
	}
	return digits
}

// cutFormula returns the 00123 of ="00123", by which an export keeps a
// spreadsheet from taking text for a number.
func cutFormula(text []byte) (key []byte, found bool) {
	if quoted, ok := bytes.CutPrefix(text, []byte("=")); ok && len(quoted) > 0 && len(quotedField.Find(quoted)) == len(quoted) {
		return []byte(unquote(string(quoted))), true
	}
	return text, false
}
