// Package rediscall makes requests through a go-redis client, however its user
// has configured it.
//
// go-redis sends a request again after a time-out or a broken connection, and
// the first copy may still arrive, even after later requests. So a script must
// be safe to run twice, with anything in between.
package rediscall

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// A Client is a go-redis client whose requests end by their context's deadline.
type Client struct {
	redis redis.UniversalClient
	// punctual is set if go-redis keeps deadlines itself. By default it ignores
	// them once it has a connection.
	punctual bool
}

// New wraps client.
func New(client redis.UniversalClient) Client {
	c := Client{redis: client}
	switch client := client.(type) {
	case *redis.Client:
		c.punctual = client.Options().ContextTimeoutEnabled
	case *redis.ClusterClient:
		c.punctual = client.Options().ContextTimeoutEnabled
	}
	return c
}

// OneServer reports whether all keys are on one server.
func (c Client) OneServer() bool {
	_, one := c.redis.(*redis.Client)
	return one
}

// Do calls request, and returns by ctx's deadline. request may run on after
// that, until go-redis gives up, so it must write to nothing of its caller's.
func Do[T any](ctx context.Context, c Client, request func(redis.UniversalClient) (T, error)) (T, error) {
	if c.punctual || ctx.Done() == nil {
		return request(c.redis)
	}
	var reply T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		reply, err = request(c.redis)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
	select {
	case <-done: // a reply that has come is better than an error
		return reply, err
	default:
		return *new(T), ctx.Err()
	}
}

// Send makes the commands that queue adds, in one round trip, and returns the first error.
func (c Client) Send(ctx context.Context, queue func(redis.Pipeliner)) error {
	pipe := c.redis.Pipeline()
	queue(pipe)
	_, err := Do(ctx, c, func(redis.UniversalClient) ([]redis.Cmder, error) { return pipe.Exec(ctx) })
	return err
}

// Eval runs a script that returns a list of strings. go-redis sends scripts to
// the primary, even if it routes reads to replicas, and never caches a reply.
func (c Client) Eval(ctx context.Context, script *redis.Script, keys []string, args ...any) ([]string, error) {
	return Do(ctx, c, func(client redis.UniversalClient) ([]string, error) {
		return script.Run(ctx, client, keys, args...).StringSlice()
	})
}

// A Call is one run of a script that returns a list of strings.
type Call struct {
	Script *redis.Script
	Keys   []string
	Args   []any
	Reply  []string
}

// Run makes calls in one round trip, or two if a node does not know a script.
// They may run in any order.
func (c Client) Run(ctx context.Context, calls ...*Call) (err error) {
	if len(calls) == 1 {
		calls[0].Reply, err = c.Eval(ctx, calls[0].Script, calls[0].Keys, calls[0].Args...)
		return err
	}
	// In a pipeline, go-redis does not fall back from EVALSHA to EVAL.
	unknown, err := c.try(ctx, (*redis.Script).EvalSha, calls)
	if len(unknown) > 0 {
		_, err = c.try(ctx, (*redis.Script).Eval, unknown)
	}
	return err
}

type evaluator = func(*redis.Script, context.Context, redis.Scripter, []string, ...any) *redis.Cmd

// try returns an error if any call failed, and those to send again if all that
// they lack is their script.
func (c Client) try(ctx context.Context, eval evaluator, calls []*Call) (unknown []*Call, err error) {
	cmds := make([]*redis.Cmd, len(calls))
	err = c.Send(ctx, func(pipe redis.Pipeliner) {
		for i, call := range calls {
			cmds[i] = eval(call.Script, ctx, pipe, call.Keys, call.Args...)
		}
	})
	if err != nil && !unknownScript(err) {
		return nil, err
	}
	for i, call := range calls {
		var failure error
		if call.Reply, failure = cmds[i].StringSlice(); unknownScript(failure) {
			unknown = append(unknown, call)
		} else if failure != nil {
			return nil, failure
		}
	}
	return unknown, err
}

func unknownScript(err error) bool { return redis.HasErrorPrefix(err, "NOSCRIPT") }
