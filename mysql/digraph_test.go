package mysql_test

import (
	"fmt"
	"strings"
	"testing"
)

// A language's collation may be judged a character at a time only if it has no digraph.
func TestJudgedLettersFormNoDigraphs(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.ctx = r.Context()
		db := r.open()
		for _, collation := range append(r.collations(), "utf8mb4_turkish_ci") {
			// The other Unicode encodings share these rules, and the sensitive forms their first pass.
			if !strings.HasPrefix(collation, "utf8mb4_") || !strings.HasSuffix(collation, "_ci") || strings.Contains(collation, "_as_") {
				continue
			}
			r.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (k VARCHAR(2) COLLATE " + collation + " PRIMARY KEY)")
			described, err := r.describe(db, "t", "")
			r.must(err)
			var letters []any
			for letter := '!'; letter < 0x330; letter++ { // Latin, and combining accents
				if _, err := described.Identify(nil, string(letter)); err == nil && (letter < 0x180 || letter >= 0x300) {
					letters = append(letters, string(letter))
				}
			}
			if len(letters) == 0 {
				continue
			}
			r.exec("ALTER TABLE t DROP PRIMARY KEY; INSERT INTO t VALUES (?)"+strings.Repeat(", (?)", len(letters)-1), letters...)
			weigh := func(text string) string { return fmt.Sprintf("COALESCE(WEIGHT_STRING(%s), '')", text) }
			if pairs := r.value(fmt.Sprintf("SELECT COALESCE(GROUP_CONCAT(a.k, b.k), '') FROM t a, t b WHERE %s <> CONCAT(%s, %s)",
				weigh("CONCAT(a.k, b.k)"), weigh("a.k"), weigh("b.k"))); pairs != "" {
				r.Errorf("%s has the digraphs %+.99q", collation, pairs)
			}
		}
	})
}
