package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/doorlist-go/doorlist/internal/app/httpapi"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/redis/go-redis/v9"
)

// A process is a "doorlist serve".
type process struct {
	*testserver.Process
	statusURL string
	client    *redis.Client
}

func (t *table[K]) serve(ctx context.Context, binary string, args ...string) (*process, error) {
	web, webErr := testserver.FreePort()
	resp, respErr := testserver.FreePort()
	dir, err := testserver.NewDir("serve")
	if err := errors.Join(webErr, respErr, err); err != nil {
		return nil, err
	}
	p := &process{
		statusURL: "http://" + testserver.Addr(web) + "/v1/tables/" + t.table,
		client:    redis.NewClient(&redis.Options{Addr: testserver.Addr(resp), PoolSize: 200}),
	}
	p.Process = &testserver.Process{
		Dir: dir, Program: binary, Ready: func(ctx context.Context) error { return p.liveWithout(ctx, "nobody") },
		Args: append([]string{"serve", "--db", t.mariadb.URL(), "--table", t.table, "--redis", t.redis.URL(),
			"--http", testserver.Addr(web), "--resp", testserver.Addr(resp), "--data", dir.Join("data")}, args...),
	}
	if err := p.Start(ctx); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

func (p *process) close() error { return errors.Join(p.client.Close(), p.Close()) }

func (p *process) status(ctx context.Context) (s httpapi.Status, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.statusURL, http.NoBody)
	if err != nil {
		return s, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return s, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&s)
	return s, err
}

// liveWithout fails unless the process is live, on another reader than the given one.
func (p *process) liveWithout(ctx context.Context, reader string) error {
	s, err := p.status(ctx)
	if err == nil && (s.State != "live" || s.Fleet.Reader == reader) {
		err = fmt.Errorf("a process is %s (%s): %+v", s.State, s.Reason, s.Fleet)
	}
	return err
}

func await(try func() error) (err error) {
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		if err = try(); err == nil {
			break
		}
	}
	return err
}

// settled waits until all are live under two readers, and returns each one's place.
func settled(ctx context.Context, all []*process) (places []httpapi.FleetStatus, err error) {
	err = await(func() error {
		places = nil
		for _, p := range all {
			s, err := p.status(ctx)
			if err != nil || s.State != "live" || s.Fleet.Readers != 2 {
				return errors.Join(err, fmt.Errorf("a process is %s (%s): %+v", s.State, s.Reason, s.Fleet))
			}
			places = append(places, s.Fleet)
		}
		return nil
	})
	return places, err
}
