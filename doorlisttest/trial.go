package doorlisttest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/doorlist-go/doorlist"
)

// none stands for the value of a key that does not exist.
const none = ""

// A trial is one check's run on one store.
type trial[K doorlist.Key] struct {
	Suite[K]
	Store[K]
	patience time.Duration
}

type guard[K doorlist.Key] = *doorlist.Guard[K, string]

// withGuard runs use on a guard that has gone live.
func (t trial[K]) withGuard(ctx context.Context, use func(guard[K]) error) error {
	return t.withConfig(ctx, doorlist.Config[K, string]{}, use)
}

func (t trial[K]) withConfig(ctx context.Context, c doorlist.Config[K, string], use func(guard[K]) error) error {
	c.Source, c.Load, c.LoadTimeout, c.Logger = t.Source, t.Load, t.patience, slog.New(slog.DiscardHandler)
	g, err := doorlist.New(ctx, c)
	if err != nil {
		return fmt.Errorf("starting a guard: %w", err)
	}
	defer g.Close()
	if err := t.eventually(ctx, g.Ready); err != nil {
		return fmt.Errorf("the guard did not go live (%s): %w", g.Stats().Reason, err)
	}
	// The audit repairs what it finds, so its count may be the only trace.
	if err = use(g); err == nil && g.Stats().AuditMismatches > 0 {
		return errors.New("the audit found writes that the source did not deliver")
	}
	return err
}

// eventually retries until try succeeds, and otherwise returns its last error.
func (t trial[K]) eventually(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, t.patience)
	defer cancel()
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// keys returns the keys numbered from first, up to but excluding end.
func (t trial[K]) keys(first, end int) []K {
	keys := make([]K, 0, end-first)
	for n := first; n < end; n++ {
		keys = append(keys, t.Key(n))
	}
	return keys
}

func (t trial[K]) fill(ctx context.Context, value string, keys []K) error {
	for chunk := range slices.Chunk(keys, 500) {
		if err := t.Insert(ctx, value, chunk...); err != nil {
			return fmt.Errorf("inserting keys: %w", err)
		}
	}
	return nil
}

// expect looks key up at once. Only an answer marked stale is asked for again.
func (t trial[K]) expect(ctx context.Context, g guard[K], key K, want string) error {
	var r doorlist.Result[string]
	err := t.eventually(ctx, func(ctx context.Context) error {
		if r = g.Lookup(ctx, key); r.Stale {
			return errors.New("the value stays marked as stale")
		}
		return nil
	})
	switch {
	case err != nil:
	case r.Err != nil && !errors.Is(r.Err, doorlist.ErrNotFound):
		err = r.Err
	case r.Err != nil && want != none:
		err = fmt.Errorf("the row exists, but tier %v hid it", r.Tier)
	case r.Value != want:
		err = fmt.Errorf("tier %v served the old value %q in place of %q", r.Tier, r.Value, want)
	default:
		return nil
	}
	return fmt.Errorf("looking up %v: %w", key, err)
}

// expectSynced is expect for a change that only Sync promises to show.
func (t trial[K]) expectSynced(ctx context.Context, g guard[K], key K, want string) error {
	if err := t.eventually(ctx, g.Sync); err != nil {
		return fmt.Errorf("passing the barrier: %w", err)
	}
	return t.expect(ctx, g, key, want)
}

// expectCached waits until the local cache holds key's value.
func (t trial[K]) expectCached(ctx context.Context, g guard[K], key K) error {
	return t.eventually(ctx, func(ctx context.Context) error {
		if r := g.Lookup(ctx, key); r.Err != nil || r.Tier != doorlist.TierLocal {
			return fmt.Errorf("%v is never cached: the last answer was %+v", key, r)
		}
		return nil
	})
}

// rejected returns those of keys that the filter rejects.
func rejected[K doorlist.Key](ctx context.Context, g guard[K], keys []K) ([]K, error) {
	maybe := make([]bool, len(keys))
	err := g.MayExistMany(ctx, keys, maybe)
	var absent []K
	for i, key := range keys {
		if !maybe[i] {
			absent = append(absent, key)
		}
	}
	return absent, err
}

func expectKnown[K doorlist.Key](ctx context.Context, g guard[K], keys []K) error {
	hidden, err := rejected(ctx, g, keys)
	if err == nil && len(hidden) > 0 {
		return fmt.Errorf("the filter hid %d of %d rows that exist, such as %v", len(hidden), len(keys), hidden[0])
	}
	return err
}

// expectRejected waits until the filter rejects nearly all of keys.
func (t trial[K]) expectRejected(ctx context.Context, g guard[K], keys []K) error {
	return t.eventually(ctx, func(ctx context.Context) error {
		absent, err := rejected(ctx, g, keys)
		if err == nil && len(absent) < len(keys)*9/10 {
			return fmt.Errorf("the filter rejects only %d of %d absent keys (%s)", len(absent), len(keys), g.Stats().Reason)
		}
		return err
	})
}

// steps runs each step in turn, up to the first that fails.
func steps(all ...func() error) error {
	for _, step := range all {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
