package redisfilter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/redis/redisnode"
)

const (
	// format follows the prefix in every key.
	format = "filter:v1:"

	// requestKeys is how many keys go in one round trip.
	requestKeys = 4096

	// maxTries is enough to learn a filter's state, meet a swap, and learn it again.
	maxTries = 4
)

var (
	errNeverBuilt = unbuilt(errors.New("it is missing from Redis, or its first build has not finished"))
	errRestless   = errors.New("it was swapped again and again during one request")
)

// core is the part of a Filter that does not depend on its key type.
type core struct {
	name    string
	kind    doorlist.Kind
	options Options
	backend backend
	lookups batcher
	adds    batcher
}

// A backend is a way to store a filter. The label is that of
// [announce.Filter]; every filter matches anyLabel too.
type backend interface {
	add(ctx context.Context, ids []doorlist.ID) error
	has(ctx context.Context, label string, ids []doorlist.ID, found []bool) error
	// inspect fails unless every part of the filter is there.
	inspect(ctx context.Context, label string) (Info, error)
	// begin returns errBusy while another build runs. After it, adds reach the new filter.
	begin(ctx context.Context, label string) (build, error)
	remove(ctx context.Context) error
}

const anyLabel = ""

func (c *core) has(ctx context.Context, label string, ids []doorlist.ID, found []bool) (err error) {
	if len(ids) < sharedKeys {
		err = c.lookups.ask(ctx, label, ids, found)
	} else {
		for i := 0; i < len(ids) && err == nil; i += requestKeys {
			end := min(i+requestKeys, len(ids))
			err = c.backend.has(ctx, label, ids[i:end], found[i:end])
		}
	}
	if err != nil {
		for i := range found {
			found[i] = true
		}
	}
	return c.explain("ask", err)
}

func (c *core) add(ctx context.Context, ids []doorlist.ID) error {
	if len(ids) > 0 && len(ids) < sharedKeys {
		return c.explain("add to", c.adds.ask(ctx, anyLabel, ids, nil))
	}
	var unbuilt error
	for chunk := range slices.Chunk(ids, requestKeys) {
		// The parts that are left of a damaged filter still answer, so they need the rest.
		if err := c.backend.add(ctx, chunk); errors.Is(err, ErrUnbuilt) {
			unbuilt = err
		} else if err != nil {
			return c.explain("add to", err)
		}
	}
	return c.explain("add to", unbuilt)
}

func (c *core) explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s filter %q: %w", doing, c.name, redisnode.Explain(err))
}

func unbuilt(reason error) error { return fmt.Errorf("%w: %w", ErrUnbuilt, reason) }

// spell returns a key as text. An integer is its decimal spelling, as in the
// files of "doorlist filter build", so that any language and key type agree.
func spell(kind doorlist.Kind, id doorlist.ID) string {
	switch kind {
	case doorlist.Signed:
		return strconv.FormatInt(id.Int, 10)
	case doorlist.Unsigned:
		return strconv.FormatUint(uint64(id.Int), 10)
	}
	return id.Text
}
