package sqlite

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/doorlist-go/doorlist/internal/core/keytext"
)

// SQLite has no type for UUIDs. Whatever a column is declared as, programs store
// them as 16 bytes or as text, so a [16]byte key is looked for in each form.

// spellUUID returns a stored UUID as text or bytes. A column declared UUID has
// numeric affinity, and turns 32 decimal digits into a number.
func spellUUID(stored any) string {
	if n, ok := stored.(int64); ok && n >= 0 {
		return fmt.Sprintf("%032d", n)
	}
	return spell(stored)
}

// uuidForms returns the values in which a UUID may be stored.
func uuidForms(key string) []any {
	id, ok := keytext.ParseUUID(key)
	if !ok {
		return nil
	}
	text, digits := string(keytext.AppendUUID(nil, id)), hex.EncodeToString(id[:])
	return []any{id[:], string(id[:]), text, strings.ToUpper(text), digits, strings.ToUpper(digits)}
}
