package sqlite

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/doorlist-go/doorlist/internal/core/keytext"
)

// SQLite has no type for UUIDs. Whatever a column is declared as, programs store
// them as 16 bytes or as text, so a [16]byte key is looked for in each form.

// comparesUUIDs reports whether keys are UUIDs, given whether lookups are by [16]byte.
func (t *table) comparesUUIDs(asked bool) bool { return asked && t.keyType.affinity != integerAffinity }

// spellUUID returns a stored UUID as text or bytes. A column declared UUID has
// numeric affinity, and turns 32 decimal digits into a number.
func spellUUID(stored any) string {
	if n, ok := stored.(int64); ok && n >= 0 {
		return fmt.Sprintf("%032d", n)
	}
	return spell(stored)
}

// matchUUIDs is [sqldb.Layout.Match] for keys that are the bytes of UUIDs.
func matchUUIDs(column string) func(keys []string) (string, []any) {
	return func(keys []string) (string, []any) {
		var args []any
		for _, key := range keys {
			if id, ok := keytext.ParseUUID(key); ok {
				text, digits := string(keytext.AppendUUID(nil, id)), hex.EncodeToString(id[:])
				args = append(args, id[:], string(id[:]), text, strings.ToUpper(text), digits, strings.ToUpper(digits))
			}
		}
		return column + " IN (" + strings.TrimPrefix(strings.Repeat(",?", len(args)), ",") + ")", args
	}
}
