package doorlist_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// A program that imports the root must not get a driver, Redis or Prometheus with it.
func TestRootImportsOnlyWhatAGuardNeeds(t *testing.T) {
	allowed := []string{
		"github.com/doorlist-go/doorlist", "github.com/robfig/cron/v3", "github.com/jmoiron/sqlx",
		"github.com/zeebo/xxh3", "github.com/klauspost/cpuid/v2", "github.com/google/renameio/v2",
		"golang.org/x/sync", "golang.org/x/sys", "golang.org/x/time",
	}
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".").Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list: %v", err)
	}
	for module := range strings.FieldsSeq(string(out)) {
		if !slices.Contains(allowed, module) {
			t.Errorf("the root package depends on %s", module)
		}
	}
}
