package prom_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/prom"
)

func TestPromtool(t *testing.T) {
	promtool, err := testserver.Find("promtool")
	if err != nil {
		promtool, err = testserver.FindCached("prometheus", "promtool")
	}
	testserver.Require(t, err)
	for _, args := range []string{"check metrics", "check rules ../deploy/alerts.yml", "test rules testdata/alerts_test.yml"} {
		cmd := exec.CommandContext(t.Context(), promtool, strings.Fields(args)...)
		cmd.Stdin = strings.NewReader(scrape(t, map[string]prom.Guard{"products": fixed{}}))
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, output)
		}
	}
}
