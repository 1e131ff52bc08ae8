package main

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/server"
	"github.com/doorlist-go/doorlist/sqlite"
)

// Ids have three digits, so that all rows have one size.
const firstID = 100

func path(i int) string { return "/v1/tables/products/rows/" + strconv.Itoa(firstID+i) }

func text(size int) string { return strings.Repeat("x", size-len(`{"id":100,"text":""}`)) }

func row(i, size int) []byte { return fmt.Appendf(nil, `{"id":%d,"text":"%s"}`, firstID+i, text(size)) }

const childCommand = "serve"

// A child is a server in a process of its own. It prints its address, and then
// its CPU time for each line that it is sent.
type child struct {
	addr string
	pid  int
	in   io.Writer
	out  *bufio.Reader
	stop func()
}

func startChild(role string, size int) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, childCommand, role, strconv.Itoa(size))
	if cmd.Dir, err = os.MkdirTemp("", "doorlist-bench-"); err != nil {
		return nil, err
	}
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &child{pid: cmd.Process.Pid, in: in, out: bufio.NewReader(out), stop: func() { in.Close(); _ = cmd.Wait(); os.RemoveAll(cmd.Dir) }}
	if _, err := fmt.Fscanln(c.out, &c.addr); err != nil {
		c.stop()
		return nil, fmt.Errorf("start the %s server: %w", role, err)
	}
	return c, nil
}

// cpuOf returns the CPU time that the child spends while work runs.
func (c *child) cpuOf(work func() error) (time.Duration, error) {
	var before, after int64
	fmt.Fprintln(c.in)
	if _, err := fmt.Fscanln(c.out, &before); err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	fmt.Fprintln(c.in)
	_, err := fmt.Fscanln(c.out, &after)
	return time.Duration(after - before), err
}

// serve is the child's side. It returns when its parent closes the pipe.
func serve(role string, size int) error {
	start := startBare
	if role == "doorlist" {
		start = startDoorlist
	}
	addr, err := start(size)
	if err != nil {
		return err
	}
	fmt.Println(addr)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			return err
		}
		fmt.Println(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return nil
}

// startBare has no router, time-outs, checks or metrics.
func startBare(size int) (addr string, err error) {
	bodies, length := make(map[string][]byte), strconv.Itoa(size)
	for i := range rows {
		bodies[path(i)] = row(i, size)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if size > 2048 { // net/http measures a smaller body itself, and more cheaply
				w.Header().Set("Content-Length", length)
			}
			_, _ = w.Write(bodies[r.URL.Path])
		}))
	}()
	return listener.Addr().String(), nil
}

// startDoorlist runs what "doorlist serve" runs, with its defaults.
func startDoorlist(size int) (addr string, err error) {
	ctx, c := context.Background(), config.Default()
	c.HTTP, c.RESP = "127.0.0.1:0", config.Off
	c.Tables = []config.TableSettings{{Name: "products", Columns: []string{"*"}}}
	if c.DB, err = makeTable(ctx, size); err != nil {
		return "", err
	}
	s, err := server.Listen(c, slog.New(slog.DiscardHandler))
	if err != nil {
		return "", err
	}
	if err := s.Guard(ctx); err != nil {
		return "", err
	}
	go func() { _ = s.Serve(ctx, nil) }()
	return strings.TrimPrefix(s.URL(), "http://"), s.Tables().Find("products").Guard.Ready(ctx)
}

func makeTable(ctx context.Context, size int) (url string, err error) {
	file, err := filepath.Abs("shop.db")
	if err != nil {
		return "", err
	}
	raw, err := sql.Open("sqlite", file)
	if err != nil {
		return "", err
	}
	defer raw.Close()
	if _, err := raw.ExecContext(ctx, `
		PRAGMA journal_mode = WAL;
		CREATE TABLE products (id INTEGER PRIMARY KEY, text TEXT);
		WITH RECURSIVE ids(id) AS (SELECT ?1 UNION ALL SELECT id + 1 FROM ids WHERE id < ?2)
		INSERT INTO products SELECT id, ?3 FROM ids`, firstID, firstID+rows-1, text(size)); err != nil {
		return "", err
	}
	db, err := sqlite.Open(ctx, "sqlite:"+file)
	if err != nil {
		return "", err
	}
	defer db.Close()
	plan, err := db.PlanSetup(ctx, "products", "")
	if err != nil {
		return "", err
	}
	return "sqlite:" + file, db.Apply(ctx, plan)
}
