// Package testserver starts real database servers for tests and
// benchmarks, each in a directory of its own and on a free loopback port.
//
// It imports no driver, or "go mod tidy" would fetch them all for the user of one
// source. Its caller imports the source's package, which registers the driver.
//
// Nothing here needs a [testing.T]: constructors return errors, and a test
// passes them to [Require].
package testserver

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// ErrMissing reports that a server's programs are not installed.
var ErrMissing = errors.New("not installed")

// Require ends the test if err is not nil. A missing program skips the test,
// unless DOORLIST_TEST_SERVERS is "required"; any other error fails it.
func Require(t testing.TB, err error) {
	t.Helper()
	switch {
	case err == nil:
	case errors.Is(err, ErrMissing) && os.Getenv("DOORLIST_TEST_SERVERS") != "required":
		t.Skip(err)
	default:
		t.Fatal(err)
	}
}

// Find returns the path of a program that the system's packages install.
func Find(program string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	postgres, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is well formed
	slices.Reverse(postgres)
	return findIn(program, append([]string{"/usr/sbin"}, postgres...)...)
}

// FindCached returns the path of a program of an environment, such as
// "mysql-9", that "make test" installs in the user's cache directory.
func FindCached(environment, program string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%s is %w: %w", program, ErrMissing, err)
	}
	return findIn(program, filepath.Join(cache, "doorlist", environment, "bin"))
}

func findIn(program string, dirs ...string) (string, error) {
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf(`%s is %w in %v: "make test" installs it`, program, ErrMissing, dirs)
}

// FreePort returns a loopback port that nothing listens on. It lies below the
// range from which the kernel numbers outgoing connections, so that none takes
// it while its server restarts, and leaves room for a Redis Cluster's bus port.
func FreePort() (int, error) {
	var err error
	for range 100 {
		port := 10_000 + rand.IntN(10_000)
		var l net.Listener
		if l, err = net.Listen("tcp", Addr(port)); err == nil {
			return port, l.Close()
		}
	}
	return 0, fmt.Errorf("finding a free port: %w", err)
}

// Addr returns the loopback address with the given port.
func Addr(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
