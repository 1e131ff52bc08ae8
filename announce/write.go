package announce

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/adapter/keyid"
)

// ErrUnannounced reports a write that outran its lease, and could not be
// announced again. It may have committed, and guards may not know of it:
// call [Table.Rescan] until that succeeds.
var ErrUnannounced = errors.New("the write outran its lease and could not be announced again")

// NotCommitted marks a write's error as proof that nothing was committed or
// will be, as after a constraint violation, so that the write ends at once.
// After any other error it stays pending for its lease, since a commit that
// timed out can still land. NotCommitted(nil) is nil.
func NotCommitted(err error) error {
	if err == nil {
		return nil
	}
	return notCommittedError{err}
}

type notCommittedError struct{ error }

func (e notCommittedError) Unwrap() error { return e.error }

// Write announces that key is about to be inserted, updated or deleted, calls
// commit, and announces that it has been. commit must hold the whole
// transaction's commit, and honour its context.
//
// If the first announcement fails, commit is not called. If the second fails,
// the write still succeeds: its key stays pending for the lease. The error is
// otherwise that of commit, or [ErrUnannounced].
func (t *Table[K]) Write(ctx context.Context, key K, commit func(context.Context) error) error {
	return t.writeKnown(ctx, End, []K{key}, commit)
}

// WriteMany is [Table.Write] for a commit that touches several keys. A change
// of key touches the old one and the new.
func (t *Table[K]) WriteMany(ctx context.Context, keys []K, commit func(context.Context) error) error {
	if len(keys) == 0 {
		return commit(ctx)
	}
	return t.writeKnown(ctx, End, keys, commit)
}

// Delete is [Table.Write] for a deletion. Guards count deletions to tell when
// their filters are worth rebuilding.
func (t *Table[K]) Delete(ctx context.Context, key K, commit func(context.Context) error) error {
	return t.writeKnown(ctx, Delete, []K{key}, commit)
}

// Insert is [Table.Write] for a row whose key the store chooses, which commit
// returns. While it is pending the table's guards reject nothing. If it never
// reports its key, they scan the table again once its lease has run out.
func (t *Table[K]) Insert(ctx context.Context, commit func(context.Context) (K, error)) (key K, err error) {
	_, err = t.InsertMany(ctx, func(ctx context.Context) (_ []K, err error) {
		key, err = commit(ctx)
		return []K{key}, err
	})
	return key, err
}

// InsertMany is [Table.Insert] for several rows.
func (t *Table[K]) InsertMany(ctx context.Context, commit func(context.Context) ([]K, error)) (keys []K, err error) {
	err = t.write(ctx, End, nil, func(ctx context.Context) (_ []doorlist.ID, err error) {
		keys, err = commit(ctx)
		return keyid.Append(nil, keys...), err
	})
	return keys, err
}

// Rescan makes every guard of the table drop what it knows and scan it again.
// Call it after a change that was not announced, such as an import.
func (t *Table[K]) Rescan(ctx context.Context) error {
	begin := t.announcement(Begin, nil)
	rescan := begin
	rescan.Op = Rescan
	if err := t.store.announce(ctx, begin, rescan); err != nil {
		return fmt.Errorf("announce a rescan of %s: %w", t.config.Name, err)
	}
	return nil
}

func (t *Table[K]) writeKnown(ctx context.Context, end Op, keys []K, commit func(context.Context) error) error {
	ids := keyid.Append(nil, keys...)
	return t.write(ctx, end, ids, func(ctx context.Context) ([]doorlist.ID, error) { return ids, commit(ctx) })
}

func (t *Table[K]) write(ctx context.Context, end Op, known []doorlist.ID, commit func(context.Context) ([]doorlist.ID, error)) error {
	// The clock starts before anyone can see the write, so it runs out here first.
	deadline := time.Now().Add(t.store.lease / 2)
	timed, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	a, err := t.begin(timed, known)
	if err != nil {
		if known == nil { // it may have been recorded, and would stop all rejections
			_ = t.end(ctx, a, End, nil, false)
		}
		return fmt.Errorf("announce a write to %s, which was therefore not made: %w", t.config.Name, err)
	}

	written, failure := commit(timed)
	late := time.Now().After(deadline)
	_, certain := errors.AsType[notCommittedError](failure)
	switch {
	case failure == nil:
		err = t.end(ctx, a, end, written, known == nil || late)
	case certain:
		_ = t.end(ctx, a, End, nil, false) // there is no commit to hide
	default:
		t.store.state.deliver(a)
		if late { // too little of the lease is left for a commit that is on its way
			ctx, cancel := outlive(ctx)
			defer cancel()
			_, err = t.begin(ctx, known)
		}
	}
	if err != nil && time.Since(deadline) > t.store.lease/2 {
		return errors.Join(failure, fmt.Errorf("write to %s: %w: %w", t.config.Name, ErrUnannounced, err))
	}
	return failure
}

func (t *Table[K]) begin(ctx context.Context, ids []doorlist.ID) (Announcement, error) {
	a := t.announcement(Begin, ids)
	if t.store.ctx.Err() != nil {
		return a, ErrClosed
	}
	if t.store.feed == nil {
		t.store.expire(ctx) // there may be no guard to do it
	}
	if err := t.store.announce(ctx, a); err != nil {
		return a, err
	}
	if err := t.add(ctx, ids); err != nil {
		return a, err
	}
	return a, ctx.Err()
}

// outlive detaches ctx: the outcome must be announced even if the caller has cancelled.
func outlive(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), feedTimeout)
}

// end ends the write that a began. add is set if the filter may lack written.
func (t *Table[K]) end(ctx context.Context, a Announcement, op Op, written []doorlist.ID, add bool) error {
	ctx, cancel := outlive(ctx)
	defer cancel()
	a.Op, a.Keys = op, written
	if t.store.feed != nil {
		t.store.state.deliver(a) // so that the writer reads its own write
	}
	if add {
		if err := t.add(ctx, a.Keys); err != nil {
			return err
		}
	}
	return t.store.announce(ctx, a)
}

func (t *Table[K]) add(ctx context.Context, ids []doorlist.ID) error {
	if t.config.Filter == nil || len(ids) == 0 {
		return nil
	}
	if err := t.config.Filter.Add(ctx, fold(t.config.Fold).apply(ids)); !errors.Is(err, ErrUnbuilt) {
		return err
	}
	return nil
}
