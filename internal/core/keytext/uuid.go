package keytext

import (
	"encoding/hex"
	"strings"
)

// AppendUUID appends the canonical text of a UUID, in lower case.
func AppendUUID(dst []byte, uuid [16]byte) []byte {
	dst = hex.AppendEncode(dst, uuid[:4])
	for i := 4; i < 10; i += 2 {
		dst = hex.AppendEncode(append(dst, '-'), uuid[i:i+2])
	}
	return hex.AppendEncode(append(dst, '-'), uuid[10:])
}

// ParseUUID reads a stored UUID: its 16 bytes, or 32 hexadecimal digits in
// either case, with any hyphens, and any spaces that pad a CHAR column.
func ParseUUID(stored string) (uuid [16]byte, ok bool) {
	if len(stored) == len(uuid) {
		return [16]byte([]byte(stored)), true
	}
	digits := strings.ReplaceAll(strings.TrimRight(stored, " "), "-", "")
	if len(digits) != 2*len(uuid) {
		return uuid, false
	}
	_, err := hex.Decode(uuid[:], []byte(digits))
	return uuid, err == nil
}
