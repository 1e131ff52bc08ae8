package redisfilter

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/redis/rediscall"
)

// A moduleBuild fills the next filter, whose time to live is the lease.
type moduleBuild struct {
	*module
	label string
	// first and last are the halves of the proof. While the next filter has the
	// first, it has every key that this build has added.
	first, last []any
	buffer      []any
}

// once is a command that go-redis does not send again. A late copy of a build's
// first insert would make a later build's filter pass for its own.
type once struct{ *redis.BoolSliceCmd }

func (once) NoRetry() bool { return true }

func (m *module) begin(ctx context.Context, label string) (build, error) {
	previous, node, err := m.info(ctx)
	if err != nil {
		return nil, err
	}
	err = m.transact(ctx, func(tx redis.Pipeliner) {
		tx.BFReserve(ctx, m.next, m.options.Rate, int64(min(m.options.roomFor(previous.Keys)+proofRoom, maxModuleCapacity)))
		tx.ExpireNX(ctx, m.next, buildLease)
	})
	if redis.HasErrorPrefix(err, "item exists") {
		return nil, errBusy
	} else if err != nil {
		return nil, err
	}
	b := &moduleBuild{module: m, label: label}
	b.first, b.last = splitProof(node, label)
	return b, b.fill(ctx, once{insert(ctx, m.next, b.first)})
}

// transact makes commands at one instant. go-redis never repeats a transaction that it has sent whole.
func (m *module) transact(ctx context.Context, queue func(redis.Pipeliner)) error {
	_, err := rediscall.Do(ctx, m.client, func(client redis.UniversalClient) ([]redis.Cmder, error) {
		tx := client.TxPipeline()
		queue(tx)
		return tx.Exec(ctx)
	})
	return err
}

// fill sends an insert into the next filter.
func (b *moduleBuild) fill(ctx context.Context, cmd redis.Cmder) error {
	_, err := b.send(ctx, cmd)
	if err == nil && missing(cmd.Err()) {
		return errOvertaken
	}
	return err
}

func (b *moduleBuild) add(ctx context.Context, ids []doorlist.ID) error {
	for chunk := range slices.Chunk(ids, requestKeys) {
		if b.buffer = b.appendItems(b.buffer, chunk); len(b.buffer) >= requestKeys {
			if err := b.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *moduleBuild) flush(ctx context.Context) error {
	if len(b.buffer) == 0 {
		return nil
	}
	cmd := insert(ctx, b.next, b.buffer)
	b.buffer = b.buffer[:0]
	return b.fill(ctx, cmd)
}

func (b *moduleBuild) renew(ctx context.Context) error {
	return b.client.Send(ctx, func(pipe redis.Pipeliner) { pipe.PExpire(ctx, b.next, buildLease) })
}

// owned returns nil if the next filter is still this build's.
func (b *moduleBuild) owned(ctx context.Context) error {
	answers := exists(ctx, b.next, b.first)
	_, err := b.send(ctx, answers)
	if err == nil && !all(answers.Val()) {
		return errOvertaken
	}
	return err
}

// finish completes the seal and renames the filter. If another build's filter
// has just taken its place, that one comes in with no whole seal, and answers nothing.
func (b *moduleBuild) finish(ctx context.Context) (outgrown bool, err error) {
	if err := b.flush(ctx); err != nil {
		return false, err
	}
	if err := b.owned(ctx); err != nil {
		return false, err
	}
	err = b.transact(ctx, func(tx redis.Pipeliner) {
		_ = tx.Process(ctx, insert(ctx, b.next, b.last)) // it only queues it
		tx.Rename(ctx, b.next, b.key)
		tx.Persist(ctx, b.key)
	})
	if missing(err) {
		return false, errOvertaken
	} else if err != nil {
		return false, err
	}
	_, err = b.ask(ctx, b.label, nil)
	return false, err
}

func (b *moduleBuild) abort(ctx context.Context) {
	if b.owned(ctx) == nil {
		_ = b.client.Send(ctx, func(pipe redis.Pipeliner) { pipe.Del(ctx, b.next) }) // or its lease runs out
	}
}
