package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

// A server is a contender.
type server struct {
	*redis.Client
	name string
}

func connect(name, addr string) *server {
	return &server{redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: time.Minute, MaxRetries: -1}), name}
}

// cpu returns the seconds of CPU that the server has used, in all its threads.
func (s *server) cpu(ctx context.Context) (float64, error) {
	info := s.InfoMap(ctx, "cpu")
	system, err1 := strconv.ParseFloat(info.Item("CPU", "used_cpu_sys"), 64)
	user, err2 := strconv.ParseFloat(info.Item("CPU", "used_cpu_user"), 64)
	return system + user, errors.Join(info.Err(), err1, err2)
}

// cpuEach returns the server's CPU time for each of the requests that send makes, in microseconds.
func (s *server) cpuEach(ctx context.Context, send func() (requests int, err error)) (float64, error) {
	before, err := s.cpu(ctx)
	if err != nil {
		return 0, err
	}
	requests, err := send()
	if err != nil {
		return 0, fmt.Errorf("%s: %w", s.name, err)
	}
	after, err := s.cpu(ctx)
	return (after - before) * 1e6 / float64(requests), err
}

func (b bench) build(ctx context.Context) error {
	build := exec.CommandContext(ctx, "go", "build", "-o", b.binary, "./cmd/doorlist")
	build.Dir = ".."
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building doorlist from the parent folder: %w: %s", err, out)
	}
	return nil
}

// serve starts "doorlist serve".
func (b bench) serve(ctx context.Context, args ...string) (_ *server, stop func(), err error) {
	port, err := testserver.FreePort()
	if err != nil {
		return nil, nil, err
	}
	addr := testserver.Addr(port)
	s := connect("doorlist", addr)
	process := &testserver.Process{
		Dir: b.dir, Program: b.binary,
		Args: append([]string{"serve", "--http", "off", "--resp", addr, "--data", b.dir.Join("data" + strconv.Itoa(port))}, args...),
		Ready: func(context.Context) error {
			socket, err := net.Dial("tcp", addr)
			if err != nil {
				return err
			}
			return socket.Close()
		},
	}
	return s, func() { s.Close(); process.Kill() }, process.Start(ctx)
}
