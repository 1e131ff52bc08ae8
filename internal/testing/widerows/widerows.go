// Package widerows measures the memory that "doorlist serve" takes for rows of 1 to 16 MiB.
package widerows

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"
	_ "modernc.org/sqlite" // holds the rows

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

const (
	mebibyte = 1 << 20
	cache    = 16 // MiB

	// Limit is the peak that the manual allows, in MiB.
	Limit = 2*cache + 384

	rows, hugeRows, narrowRow = 420, 40, 9999
)

// Peak runs a doorlist binary through requests whose replies each add up to more
// than Limit, and returns its peak in MiB. It works only on Linux.
func Peak(ctx context.Context, binary string) (mebibytes int, err error) {
	dir, err := testserver.NewDir("wide-rows")
	if err != nil {
		return 0, err
	}
	s := &server{Process: &testserver.Process{Dir: dir, Program: binary}}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.start(ctx); err != nil {
		return 0, err
	}
	var names, query string
	for id := 1; id <= rows; id++ {
		names, query = fmt.Sprint(names, " blobs:", id), fmt.Sprint(query, "&key=", id)
	}
	err = errors.Join(
		s.ask("EXISTS"+names, len(":420\r\n")),
		s.get(fmt.Sprint("/", narrowRow), 1), // which invites large batches
		s.ask("MGET"+names, rows*mebibyte),
		s.ask(strings.ReplaceAll(names, " ", "\r\nGET "), rows*mebibyte),
		s.get("?"+query[1:], rows*mebibyte))
	var clients errgroup.Group
	for id := rows + 1; id <= rows+hugeRows; id += 2 {
		clients.Go(func() error { return s.get(fmt.Sprint("/", id), 16*mebibyte) })
		clients.Go(func() error { return s.ask(fmt.Sprint("GET blobs:", id+1), 16*mebibyte) })
	}
	if err := errors.Join(err, clients.Wait()); err != nil {
		return 0, err
	}
	peak, err := s.PeakMemory()
	return peak / mebibyte, err
}

type server struct {
	*testserver.Process
	http, resp string
}

// start serves a table whose rows have a generated column, of the size that each names.
func (s *server) start(ctx context.Context) error {
	path := s.Dir.Join("blobs.db")
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, fmt.Sprintf(`PRAGMA journal_mode=WAL;
		CREATE TABLE blobs (id INTEGER PRIMARY KEY, size INT, body TEXT AS (printf('%%.*c', size, 'x')));
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < %d)
		INSERT INTO blobs (id, size) SELECT i, iif(i <= %d, 1, 16) << 20 FROM n UNION ALL SELECT %d, 1`, rows+hugeRows, rows, narrowRow))
	httpPort, httpErr := testserver.FreePort()
	respPort, respErr := testserver.FreePort()
	table := []string{"--db", "sqlite:" + path, "--table", "blobs"}
	if err := errors.Join(err, httpErr, respErr, db.Close(), s.Dir.Run(ctx, s.Program, append([]string{"setup"}, table...)...)); err != nil {
		return err
	}
	s.http, s.resp = testserver.Addr(httpPort), testserver.Addr(respPort)
	s.Args = append([]string{
		"serve", "--columns", "body", "--cache-size", fmt.Sprint(cache, "MiB"), "--http", s.http, "--resp", s.resp, "--data", s.Dir.Join("data"),
	}, table...)
	s.Ready = func(context.Context) error { return s.ask("PING", 1) }
	return s.Start(ctx)
}

func (s *server) get(suffix string, atLeast int) error {
	response, err := http.Get("http://" + s.http + "/v1/tables/blobs/rows" + suffix)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return expectBytes(response.Body, atLeast)
}

func (s *server) ask(commands string, atLeast int) error {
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
