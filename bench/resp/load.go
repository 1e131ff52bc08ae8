package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/doorlist-go/doorlist/internal/app/resp/wire"
)

const (
	connections = 50

	cpuUnit     = "µs CPU" // the server's, for each request
	elapsedUnit = "µs"     // between replies, over all connections
)

// A load is requests numbered from zero. Each connection sends a pipeline of
// depth requests and reads their replies, rounds times.
type load struct {
	depth, rounds int
	unit          string
	write         func(w *wire.Replies, request int) // a command is an array of bulk strings
	check         func(r *bufio.Reader, request int) error
}

func (l load) requests() int { return connections * l.depth * l.rounds }

// run returns the cost of each request, in the load's unit.
func (l load) run(ctx context.Context, s *server) (float64, error) {
	sockets := make([]net.Conn, connections)
	for i := range sockets {
		socket, err := net.Dial("tcp", s.Options().Addr)
		if err != nil {
			return 0, err
		}
		defer socket.Close()
		sockets[i] = socket
	}
	began := time.Now()
	cpu, err := s.cpuEach(ctx, func() (int, error) {
		var clients errgroup.Group
		for i, socket := range sockets {
			clients.Go(func() error { return l.drive(socket, i*l.depth*l.rounds) })
		}
		return l.requests(), clients.Wait()
	})
	if l.unit == elapsedUnit {
		return time.Since(began).Seconds() * 1e6 / float64(l.requests()), err
	}
	return cpu, err
}

func (l load) drive(socket net.Conn, first int) error {
	if err := socket.SetDeadline(time.Now().Add(10 * time.Minute)); err != nil {
		return err
	}
	var w wire.Replies
	r := bufio.NewReaderSize(socket, 64<<10)
	for range l.rounds {
		w.Bytes = w.Bytes[:0]
		for i := range l.depth {
			l.write(&w, first+i)
		}
		if _, err := socket.Write(w.Bytes); err != nil {
			return err
		}
		for i := range l.depth {
			if err := l.check(r, first+i); err != nil {
				return err
			}
		}
		first += l.depth
	}
	return nil
}

func expectLine(r *bufio.Reader, want string) error {
	line, err := r.ReadSlice('\n')
	if err == nil && string(line) != want {
		return fmt.Errorf("got %q, want %q", line, want)
	}
	return err
}
