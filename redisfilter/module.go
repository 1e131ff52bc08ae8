package redisfilter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/redis/rediscall"
	"github.com/doorlist-go/doorlist/internal/redis/redisnode"
)

const maxModuleCapacity = 1 << 30 // RedisBloom's limit

// module is the backend of kind RedisBloom. It uses no script, so it also works
// on servers that have only the BF commands.
//
// The module answers "no" for a filter that does not exist. So each request asks
// for the filter's proof with its keys, in one command, and trusts no answer without it.
type module struct {
	client    rediscall.Client
	key, next string // of the filter, and of the one being built
	kind      doorlist.Kind
	options   Options
	seen      atomic.Pointer[redisnode.Stamp]
}

func newModule(client rediscall.Client, name string, kind doorlist.Kind, options Options) *module {
	key := options.Prefix + format + "{" + name + "}:bf"
	m := &module{client: client, key: key, next: key + ":next", kind: kind, options: options}
	m.seen.Store(&redisnode.Stamp{})
	return m
}

func (m *module) appendItems(items []any, ids []doorlist.ID) []any {
	for _, id := range ids {
		items = append(items, spell(m.kind, id))
	}
	return items
}

// insert is BF.MADD, except that it does not create a missing filter.
func insert(ctx context.Context, key string, items []any) *redis.BoolSliceCmd {
	return redis.NewBoolSliceCmd(ctx, append([]any{"BF.INSERT", key, "NOCREATE", "ITEMS"}, items...)...)
}

func exists(ctx context.Context, key string, items []any) *redis.BoolSliceCmd {
	return redis.NewBoolSliceCmd(ctx, append([]any{"BF.MEXISTS", key}, items...)...)
}

func missing(err error) bool { return redis.HasErrorPrefix(err, "not found") }

// send makes commands in order on the filter's primary, and then asks it for its
// stamp. A command may have found its filter missing; any other error is returned.
//
// All go down one connection, in a pipeline, which go-redis never answers from
// its cache. A Cluster client would send INFO to any node, and reads to a replica.
func (m *module) send(ctx context.Context, cmds ...redis.Cmder) (redisnode.Stamp, error) {
	return rediscall.Do(ctx, m.client, func(client redis.UniversalClient) (node redisnode.Stamp, err error) {
		if cluster, ok := client.(*redis.ClusterClient); ok {
			defer func() {
				if err != nil { // a node's own client follows no redirect
					cluster.ReloadState(ctx)
				}
			}()
			if client, err = cluster.MasterForKey(ctx, m.key); err != nil {
				return node, err
			}
		}
		pipe := client.Pipeline()
		_ = pipe.BatchProcess(ctx, cmds...) // it only queues them
		info := pipe.Info(ctx, "replication")
		sent, _ := pipe.Exec(ctx)
		for _, cmd := range sent {
			if err := cmd.Err(); err != nil && !missing(err) {
				return node, explainModule(err)
			}
		}
		return redisnode.FromInfo(info.Val())
	})
}

func explainModule(err error) error {
	if strings.Contains(err.Error(), "unknown command") {
		return errors.New("this server does not have RedisBloom: use kind Bloom, which needs no module")
	}
	return err
}

// ask makes some commands, and then asks the filter for its proof and for ids.
func (m *module) ask(ctx context.Context, label string, ids []doorlist.ID, first ...redis.Cmder) ([]bool, error) {
	for range maxTries {
		before := *m.seen.Load()
		items := m.appendItems(proofItems(before, label), ids)
		answers := exists(ctx, m.key, items)
		node, err := m.send(ctx, append(first, answers)...)
		switch {
		case err != nil:
			return nil, err
		case len(answers.Val()) != len(items):
			return nil, fmt.Errorf("BF.MEXISTS gave %d answers for %d items", len(answers.Val()), len(items))
		case node != before:
			m.seen.Store(&node)
			continue
		}
		counted, err := checkProof(answers.Val())
		if err == nil && !counted { // a replica has joined; on failure the next request tries again
			marks := replicaMarks(node.Replicas)
			_, _ = m.send(ctx, insert(ctx, m.next, marks), insert(ctx, m.key, marks))
		}
		return answers.Val()[len(items)-len(ids):], err
	}
	return nil, errRestless
}

func (m *module) has(ctx context.Context, label string, ids []doorlist.ID, found []bool) error {
	answers, err := m.ask(ctx, label, ids)
	copy(found, answers)
	return err
}

// add writes to the next filter first. If the swap comes between the two, the
// keys are in the filter that it brings in.
func (m *module) add(ctx context.Context, ids []doorlist.ID) error {
	items := m.appendItems(nil, ids)
	next := insert(ctx, m.next, items)
	_, err := m.ask(ctx, anyLabel, nil, next, insert(ctx, m.key, items))
	if errors.Is(err, ErrUnbuilt) && next.Err() == nil {
		return nil
	}
	return err
}

func (m *module) inspect(ctx context.Context, label string) (Info, error) {
	if _, err := m.ask(ctx, label, nil); err != nil {
		return Info{}, err
	}
	info, _, err := m.info(ctx)
	return info, err
}

// info describes the filter, whole or not, and its node.
func (m *module) info(ctx context.Context) (Info, redisnode.Stamp, error) {
	cmd := redis.NewBFInfoCmd(ctx, "BF.INFO", m.key)
	node, err := m.send(ctx, cmd)
	if err != nil {
		return Info{}, node, err
	}
	bf := cmd.Val() // zero if it is missing
	return Info{Kind: RedisBloom, Capacity: uint64(bf.Capacity), Keys: uint64(bf.ItemsInserted), Bytes: uint64(bf.Size)}, node, nil
}

func (m *module) remove(ctx context.Context) error {
	return m.client.Send(ctx, func(pipe redis.Pipeliner) { pipe.Del(ctx, m.key, m.next) })
}
