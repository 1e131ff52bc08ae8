// Package advice checks that fixes are safe to paste.
package advice

import (
	"regexp"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist/setup"
)

var (
	code      = regexp.MustCompile(`\b(GRANT|ALTER|SET GLOBAL|SELECT|SHOW|DROP|CREATE|RESET|PRAGMA) |doorlist setup|\n`)
	sqlLine   = regexp.MustCompile(`^(-- [^;]*|(-- )?[A-Z]{2,} [^;]*;)$`)
	shellLine = regexp.MustCompile(`^(# [^;'"]*|doorlist setup .* --db ('.*'|"\$\w+"))$`)
)

// Check fails a test unless each fix is a sentence, or all SQL, or all shell.
func Check(t testing.TB, findings []setup.Finding) {
	t.Helper()
	for _, f := range findings {
		if code.MatchString(f.Fix) && !allMatch(sqlLine, f.Fix) && !allMatch(shellLine, f.Fix) {
			t.Errorf("the fix for %q cannot be pasted:\n%s", f.Check, f.Fix)
		}
	}
}

// Names in quotes may hold a semicolon.
var name = regexp.MustCompile("`[^`]*`" + `|"[^"]*"`)

func allMatch(pattern *regexp.Regexp, fix string) bool {
	for line := range strings.SplitSeq(fix, "\n") {
		if !pattern.MatchString(line) && !pattern.MatchString(name.ReplaceAllString(line, "name")) {
			return false
		}
	}
	return true
}
