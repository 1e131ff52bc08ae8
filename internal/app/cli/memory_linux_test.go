package cli_test

import (
	"bufio"
	"cmp"
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/doorlist-go/doorlist/internal/testing/race"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

const mebibyte = 1 << 20

// Each reply adds up to more than the limit, so none can be held whole.
func TestMemoryDoesNotFollowTraffic(t *testing.T) {
	race.Skip(t)
	const cache, rows, hugeRows, narrowRow = 16, 420, 40, 9999
	s := serveBlobs(t, cache, fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < %d)
		INSERT INTO blobs (id, size) SELECT i, iif(i <= %d, 1, 16) << 20 FROM n UNION ALL SELECT %d, 1`, rows+hugeRows, rows, narrowRow))
	var names, query string
	for id := 1; id <= rows; id++ {
		names, query = fmt.Sprint(names, " blobs:", id), fmt.Sprint(query, "&key=", id)
	}
	for _, step := range []struct {
		name string
		run  func() error
	}{
		{"EXISTS", func() error { return s.ask("EXISTS"+names, len(":420\r\n")) }},
		{"a narrow row", func() error { return s.get(fmt.Sprint("/", narrowRow), 1) }},
		{"MGET", func() error { return s.ask("MGET"+names, rows*mebibyte) }},
		{"a pipeline", func() error { return s.ask(strings.ReplaceAll(names, " ", "\r\nGET "), rows*mebibyte) }},
		{"an HTTP batch", func() error { return s.get("?"+query[1:], rows*mebibyte) }},
		{"clients that each read a huge row", func() error {
			var clients errgroup.Group
			for id := rows + 1; id <= rows+hugeRows; id += 2 {
				clients.Go(func() error { return s.get(fmt.Sprint("/", id), 16*mebibyte) })
				clients.Go(func() error { return s.ask(fmt.Sprint("GET blobs:", id+1), 16*mebibyte) })
			}
			return clients.Wait()
		}},
	} {
		if err := step.run(); err != nil {
			t.Fatalf("%s: %v", step.name, err)
		}
		peak := s.peakMebibytes(t)
		if t.Logf("after %s, the peak is %d MiB", step.name, peak); peak > 2*cache+384 {
			t.FailNow()
		}
	}
}

type blobServer struct {
	http, resp string
	pid        int
}

// serveBlobs serves a table whose rows have a generated column, of the size that insert gives each.
func serveBlobs(t *testing.T, cacheMebibytes int, insert string) blobServer {
	dir := t.TempDir()
	path := filepath.Join(dir, "blobs.db")
	db, err := sql.Open("sqlite", path)
	testserver.Require(t, err)
	_, err = db.Exec(`PRAGMA journal_mode=WAL;
		CREATE TABLE blobs (id INTEGER PRIMARY KEY, size INT, body TEXT AS (printf('%.*c', size, 'x')));` + insert)
	testserver.Require(t, cmp.Or(err, db.Close()))
	table := []string{"--db", "sqlite:" + path, "--table", "blobs"}
	testserver.Require(t, exec.Command("doorlist", append([]string{"setup"}, table...)...).Run())

	httpPort, err1 := testserver.FreePort()
	respPort, err2 := testserver.FreePort()
	s := blobServer{http: testserver.Addr(httpPort), resp: testserver.Addr(respPort)}
	serve := exec.CommandContext(t.Context(), "doorlist", append([]string{
		"serve", "--columns", "body", "--cache-size", fmt.Sprint(cacheMebibytes, "MiB"), "--http", s.http, "--resp", s.resp, "--data", filepath.Join(dir, "data"),
	}, table...)...)
	serve.Stderr = t.Output()
	testserver.Require(t, cmp.Or(err1, err2, serve.Start()))
	t.Cleanup(func() { _ = serve.Wait() }) // it has been killed
	s.pid = serve.Process.Pid
	for deadline := time.Now().Add(time.Minute); s.ask("PING", 1) != nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the server did not start")
		}
	}
	return s
}

func (s blobServer) get(suffix string, atLeast int) error {
	response, err := http.Get("http://" + s.http + "/v1/tables/blobs/rows" + suffix)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return expectBytes(response.Body, atLeast)
}

func (s blobServer) ask(commands string, atLeast int) error {
	conn, err := net.Dial("tcp", s.resp)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, commands+"\r\nQUIT\r\n"); err != nil {
		return err
	}
	return expectBytes(conn, atLeast)
}

func expectBytes(answer io.Reader, atLeast int) error {
	r := bufio.NewReader(answer)
	peeked, _ := r.Peek(200)
	start := string(peeked)
	if n, err := io.Copy(io.Discard, r); err != nil || n < int64(atLeast) || strings.HasPrefix(start, "-") {
		return fmt.Errorf("got %d bytes, which begin %q, and the error %w", n, start, err)
	}
	return nil
}

func (s blobServer) peakMebibytes(t *testing.T) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	testserver.Require(t, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(line, &kibibytes)
	testserver.Require(t, err)
	return kibibytes >> 10
}
