package keytext

import (
	"encoding/hex"
	"strings"
)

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
