package sqlite_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist/setup"
)

// A dry run prints plans that were all made before any has run.
func TestWritesSucceedAtEachStepOfAScript(t *testing.T) {
	for _, c := range []struct {
		removed []string
		left    string
	}{
		{[]string{"a", ""}, ""}, {[]string{"", "a"}, ""}, {[]string{"", ""}, ""},
		{[]string{"a", "k", "b"}, ""}, {[]string{"a", "b"}, "k"},
	} {
		t.Run(strings.Join(c.removed, ","), func(t *testing.T) {
			f := openFixture(t, filepath.Join(t.TempDir(), "test.db"), "CREATE TABLE t (k INTEGER PRIMARY KEY, a INT UNIQUE, b INT UNIQUE)")
			before := f.count("sqlite_schema")
			paste := func(keys []string, planFor func(key string) (setup.Plan, error)) {
				var script []string
				for _, key := range keys {
					plan, err := planFor(key)
					f.must(err)
					script = append(script, plan.Statements...)
				}
				for _, statement := range script {
					f.exec(statement)
					f.exec("INSERT INTO t DEFAULT VALUES")
				}
			}
			paste([]string{"k", "a", "b"}, func(key string) (setup.Plan, error) { return f.db.PlanSetup(t.Context(), "t", key) })
			f.expectProblem("t", "b", "")
			paste(c.removed, func(key string) (setup.Plan, error) { return f.db.PlanRemoval(t.Context(), "t", key) })
			for _, key := range c.removed {
				f.expectProblem("t", key, "doorlist setup")
			}
			if c.left != "" {
				f.expectProblem("t", c.left, "")
			} else if after := f.count("sqlite_schema"); after != before {
				t.Errorf("%d objects are left", after-before)
			}
		})
	}
}
