// Package keytext spells a key of 16 bytes for a column that holds text.
package keytext

import "encoding/hex"

// AppendUUID appends the canonical text of a UUID, in lower case.
func AppendUUID(dst []byte, uuid [16]byte) []byte {
	dst = hex.AppendEncode(dst, uuid[:4])
	for i := 4; i < 10; i += 2 {
		dst = hex.AppendEncode(append(dst, '-'), uuid[i:i+2])
	}
	return hex.AppendEncode(append(dst, '-'), uuid[10:])
}
