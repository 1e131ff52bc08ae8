package web_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	_ "github.com/doorlist-go/doorlist/mysql" // the test server's driver
)

func TestExamples(t *testing.T) {
	server, err := testserver.StartMySQL(t.Context(), testserver.MariaDB)
	testserver.Require(t, err)
	defer server.Close()
	_, err = server.Admin.Exec("CREATE TABLE products (id BIGINT PRIMARY KEY, name TEXT)")
	testserver.Require(t, err)
	bin := t.TempDir()
	if output, err := exec.Command("go", "build", "-o", bin, "./sql", "./gorm", "./gin").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	for id, name := range []string{"sql", "gorm", "gin"} {
		t.Run(name, func(t *testing.T) {
			port, err := testserver.FreePort()
			testserver.Require(t, err)
			program := exec.CommandContext(t.Context(), filepath.Join(bin, name), "-listen", testserver.Addr(port))
			program.Env, program.Stderr = append(os.Environ(), "DOORLIST_DB="+server.URL()), t.Output()
			testserver.Require(t, program.Start())
			t.Cleanup(func() { _ = program.Wait() })

			url := fmt.Sprintf("http://%s/products/%d", testserver.Addr(port), id)
			for start := time.Now(); get(url) == "" && time.Since(start) < time.Minute; {
				time.Sleep(20 * time.Millisecond)
			}
			expect := func(url, want string) {
				if got := get(url); !strings.HasPrefix(got, want) {
					t.Errorf("%s: got %q, want %q", url, got, want)
				}
			}
			expect(url, "404")
			expect(url+"x", "400")
			_, err = server.Admin.Exec("INSERT INTO products VALUES (?, 'Lamp')", id)
			testserver.Require(t, err)
			expect(url, `200 {"name":"Lamp"}`)
		})
	}
}

func get(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}
