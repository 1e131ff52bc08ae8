// Package race keeps tests that count memory away from the race detector.
package race

import (
	"runtime/debug"
	"slices"
	"testing"
)

// Skip skips the test under the race detector, which takes memory of its own and
// makes sync.Pool drop items. Unlike a build tag, it leaves the test to vet and lint.
func Skip(t *testing.T) {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector distorts what this measures")
	}
}
