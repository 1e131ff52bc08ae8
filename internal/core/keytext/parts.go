// Package keytext spells keys as text, and reads them back.
//
// The parts of a composite key are joined by colons. In all but the last, a colon
// or a backslash has a backslash before it. So each list of parts has one text, and
// a key of one column is itself.
package keytext

import (
	"math"
	"strings"
)

// MaxParts is the most columns in a key.
const MaxParts = 8

// AppendPart appends one part of a key.
func AppendPart(dst []byte, part string, last bool) []byte {
	if last {
		return append(dst, part...)
	}
	for i := range len(part) {
		if part[i] == ':' || part[i] == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, part[i])
	}
	return append(dst, ':')
}

// Join returns the key that has the given parts.
func Join(parts ...string) string {
	if len(parts) == 1 {
		return parts[0]
	}
	key := make([]byte, 0, 64)
	for i, part := range parts {
		key = AppendPart(key, part, i == len(parts)-1)
	}
	return string(key)
}

// Split returns the n parts of a key, at the start of parts, if it has that many.
// It allocates only for a part that has a backslash.
func Split(key string, n int) (parts [MaxParts]string, ok bool) {
	for i := range n - 1 {
		if parts[i], key, ok = cut(key); !ok {
			return parts, false
		}
	}
	parts[n-1] = key
	return parts, true
}

func cut(key string) (part, rest string, ok bool) {
	if part, rest, ok = strings.Cut(key, ":"); !ok || !strings.Contains(part, `\`) {
		return part, rest, ok
	}
	var plain strings.Builder
	for i := 0; i < len(key); i++ {
		switch key[i] {
		case ':':
			return plain.String(), key[i+1:], true
		case '\\':
			if i++; i == len(key) || key[i] != ':' && key[i] != '\\' {
				return "", "", false
			}
		}
		plain.WriteByte(key[i])
	}
	return "", "", false
}

// ParseInteger reads a signed or an unsigned integer of 64 bits, in the one spelling
// that strconv would print. A database would match "7abc" and "007" to 7, and
// strconv allocates its errors.
func ParseInteger(text string) (bits uint64, negative, ok bool) {
	digits, negative := strings.CutPrefix(text, "-")
	if digits == "" || digits[0] == '0' && text != "0" {
		return 0, false, false
	}
	for i := range len(digits) {
		digit := uint64(digits[i] - '0')
		if digit > 9 || bits > math.MaxUint64/10 || bits*10 > math.MaxUint64-digit {
			return 0, false, false
		}
		bits = bits*10 + digit
	}
	if negative {
		return -bits, true, bits <= 1<<63
	}
	return bits, false, true
}
