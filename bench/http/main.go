// This program measures the server CPU that an HTTP request for a warm row
// costs, against a bare net/http handler that writes the same bytes, and
// what 10,000 connections add to that.
//
// Each server is a child process, so that the load generator is not counted.
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync"

	"github.com/doorlist-go/doorlist/bench/internal/crowd"
	"github.com/doorlist-go/doorlist/bench/internal/report"
)

const (
	connections = 32
	rows        = 100
)

func main() {
	if len(os.Args) == 4 && os.Args[1] == childCommand {
		size, _ := strconv.Atoi(os.Args[3])
		if err := serve(os.Args[2], size); err != nil {
			log.Fatal(err)
		}
		return
	}
	report.Main("http", func(r *report.Report) error {
		for _, c := range []struct {
			name           string
			size, requests int
		}{
			{"HTTP, a warm row of 100 bytes", 100, 128_000},
			{"HTTP, a warm row of 1 KB", 1000, 128_000},
			{"HTTP, a warm row of 100 KB", 100_000, 32_000},
		} {
			if r.Quick {
				c.requests /= 5
			}
			if !r.Wants(c.name) {
				continue
			}
			if err := compare(r, c.name, c.size, c.requests); err != nil {
				return err
			}
		}
		return crowded(r)
	})
}

func compare(r *report.Report, name string, size, requests int) error {
	var trials []report.Trial
	for _, role := range []string{"doorlist", "bare"} {
		server, err := gather(role, connections, size)
		if err != nil {
			return err
		}
		defer server.close()
		if _, err := server.Ask(connections * rows); err != nil { // warms the rows
			return err
		}
		trials = append(trials, server.trial(requests))
	}
	medians, err := r.Medians(trials...)
	if err != nil {
		return err
	}
	r.Compare(report.Row{Name: name, Unit: "µs CPU", Ours: medians[0], Peer: "net/http", Theirs: medians[1]}, report.Faster(0.8))
	return nil
}

// exchange asks for the rows in turn, and checks every answer.
func exchange(addr string, size int) crowd.Exchange {
	var asks, answers [rows][]byte
	for i := range rows {
		asks[i] = fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: bench\r\nAccept: */*\r\n\r\n", path(i), addr)
		answers[i] = row(i, size)
	}
	bodies := sync.Pool{New: func() any { return new(make([]byte, size)) }}
	return crowd.Exchange{
		Request: func(n int) []byte { return asks[n%rows] },
		Check: func(answer *bufio.Reader, n int) error {
			response, err := http.ReadResponse(answer, nil)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			body := bodies.Get().(*[]byte)
			defer bodies.Put(body)
			if _, err = io.ReadFull(response.Body, *body); err != nil || response.ContentLength != int64(size) || !bytes.Equal(*body, answers[n%rows]) {
				return fmt.Errorf("a wrong answer for %s: %s %.100q", path(n%rows), response.Status, *body)
			}
			return nil
		},
	}
}
