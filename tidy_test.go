package doorlist_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// "go mod tidy" fetches what a program links, and also what the tests of each of
// its packages import. Ours must add nothing heavy, such as another database's driver.
func TestTidyFetchesOnlyWhatAProgramLinks(t *testing.T) {
	const self = "github.com/doorlist-go/doorlist"
	small := []string{"go.uber.org/goleak"}

	out, err := exec.CommandContext(t.Context(), "go", "list", "-f",
		`{{.ImportPath}};{{join .Deps " "}};{{join .TestImports " "}} {{join .XTestImports " "}}`, "./...").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	required, err := exec.CommandContext(t.Context(), "go", "mod", "edit", "-print").Output()
	if err != nil {
		t.Fatalf("go mod edit: %v", err)
	}
	modules := strings.Fields(string(required))
	moduleOf := func(pkg string) string {
		for end := len(pkg); end > 0; end = strings.LastIndex(pkg[:end], "/") {
			if strings.Contains(pkg[:end], ".") && slices.Contains(modules, pkg[:end]) {
				return pkg[:end]
			}
		}
		return self // or the standard library
	}
	links, testImports := map[string][]string{}, map[string][]string{}
	for line := range strings.Lines(string(out)) {
		parts := strings.Split(line, ";")
		links[parts[0]], testImports[parts[0]] = append(strings.Fields(parts[1]), parts[0]), strings.Fields(parts[2])
	}

	for _, name := range []string{"", "/mysql", "/postgres", "/sqlite", "/rediscache", "/middleware", "/bloom"} {
		allowed := slices.Clone(small)
		for _, pkg := range links[self+name] {
			allowed = append(allowed, moduleOf(pkg))
		}
		if !slices.Contains(allowed, self) {
			t.Fatalf("there is no package %s", self+name)
		}
		for _, pkg := range links[self+name] {
			for _, imported := range testImports[pkg] {
				fetched := append([]string{imported}, links[imported]...)
				if i := slices.IndexFunc(fetched, func(p string) bool { return !slices.Contains(allowed, moduleOf(p)) }); i >= 0 {
					t.Errorf("a user of %s fetches %s, since the tests of %s import %s", self+name, moduleOf(fetched[i]), pkg, imported)
				}
			}
		}
	}
}
