package doorlist_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// floorOf returns the floor of a package of this module, as docs/architecture.md draws them.
func floorOf(path string) string {
	parts := strings.Split(path+"/", "/")[3:]
	switch parts[0] {
	case "":
		return "root"
	case "bloom", "setup":
		return "ground"
	case "cmd":
		return "app"
	case "internal":
		return parts[1]
	}
	return "public"
}

func TestPackagesImportOnlyDownwards(t *testing.T) {
	const module = "github.com/doorlist-go/doorlist"
	mayImport := map[string][]string{
		"ground":  {"ground"},
		"core":    {"ground", "core"},
		"root":    {"ground", "core"},
		"adapter": {"core", "root"},
		"sql":     {"ground", "core", "root", "sql"},
		"redis":   {"ground", "core", "root", "sql", "redis"},
		"public":  {"ground", "core", "root", "adapter", "sql", "redis", "public"},
		"app":     {"ground", "core", "root", "adapter", "sql", "redis", "public", "app"},
		"testing": {"ground", "core", "root", "sql", "redis", "public", "app", "testing"},
	}
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		allowed, known := mayImport[floorOf(paths[0])]
		if !known {
			t.Errorf("%s is on no floor", paths[0])
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) && !slices.Contains(allowed, floorOf(imported)) {
				t.Errorf("%s, on the floor %q, imports %s", paths[0], floorOf(paths[0]), imported)
			}
		}
	}
}
