package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/doorlist-go/doorlist/internal/app/filterstore/dump"
	"github.com/doorlist-go/doorlist/internal/redis/redisurl"
)

// draftLife is how long what a killed copy has loaded stays on the server.
const draftLife = 24 * time.Hour

var errNameTaken = errors.New("the name is taken there: if it is a filter, pass --replace to lose what it holds; a guarded table keeps its name")

func newFilterCopyCommand() *cobra.Command {
	var (
		from, to string
		c        filterCopier
	)
	cmd := &cobra.Command{
		Use:   "copy --from URL --to URL NAME...",
		Short: "Copy BF filters from RedisBloom or doorlist to another server",
		Long: `Copy BF filters from RedisBloom or doorlist to another server.

A filter takes its name there at one instant, once all of it has arrived, and
keeps its expiry. It has every item that was added before its copy began.
A filter from RedisBloom can go back; one that doorlist made goes only to doorlist.`,
		Example: `  doorlist filter copy --from redis://old:6379 --to redis://localhost:6380 seen users`,
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			if from == "" || to == "" || len(names) == 0 || strings.Contains(strings.Join(names, " "), "://") {
				return errors.New("say what to copy, as in --from redis://old:6379 --to redis://new:6380 NAME")
			}
			if c.from, err = redisurl.Open(from); err != nil {
				return fmt.Errorf("--from: %w", err)
			}
			defer c.from.Close()
			if c.to, err = redisurl.Open(to); err != nil {
				return fmt.Errorf("--to: %w", err)
			}
			defer c.to.Close()
			for _, name := range names {
				copied, late, err := c.copy(cmd.Context(), name)
				if err != nil {
					return fmt.Errorf("copying %q from %s to %s: %w", name, redisurl.Redact(from), redisurl.Redact(to), err)
				}
				fmt.Fprintf(cmd.OutOrStdout(), "Copied %q: %s, item count %s.\n", name, humanize.IBytes(copied.Bytes()), commas(copied.Items))
				if late > 0 {
					fmt.Fprintf(cmd.ErrOrStderr(), "doorlist: the copy may lack items that were added meanwhile (%s): "+
						"stop the writers and copy again with --replace\n", commas(late))
				}
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "`URL` of the server that has the filters")
	cmd.Flags().StringVar(&to, "to", "", "`URL` of the server to copy them to")
	cmd.Flags().BoolVar(&c.replace, "replace", false, "replace what has a filter's name there")
	return cmd
}

type filterCopier struct {
	from, to redis.UniversalClient
	replace  bool
}

// copy returns the filter's header, and how many items it gained during the copy.
func (c filterCopier) copy(ctx context.Context, name string) (h dump.Header, late uint64, err error) {
	if h, err = c.header(ctx, name); err != nil {
		return h, 0, err
	}
	if taken, err := c.to.Exists(ctx, name).Result(); err != nil {
		return h, 0, fmt.Errorf("asking the destination: %w", err)
	} else if taken > 0 && !c.replace {
		return h, 0, errNameTaken
	}

	// RedisBloom answers 0 from a half-loaded filter, so it is loaded under another name.
	draft := draftName(name)
	defer c.to.Del(context.WithoutCancel(ctx), draft)
	if err := c.load(ctx, name, draft, h); err != nil {
		return h, 0, err
	}
	now, err := c.header(ctx, name)
	if err != nil {
		return h, 0, err
	}
	if !now.GrewFrom(h) {
		return h, 0, errors.New("it was replaced during the copy: copy it again")
	}
	return h, now.Items - h.Items, c.publish(ctx, draft, name)
}

// draftName returns a new name in the same slot of a cluster.
func draftName(name string) string {
	if !strings.Contains(name, "{") {
		name = "{" + name + "}"
	}
	return name + ":copy:" + rand.Text()
}

func (c filterCopier) header(ctx context.Context, name string) (dump.Header, error) {
	first, err := c.from.BFScanDump(ctx, name, 0).Result()
	if err != nil {
		return dump.Header{}, fmt.Errorf("dumping it: %w", err)
	}
	h, err := dump.Parse([]byte(first.Data))
	if err != nil {
		return h, errors.New("its dump is in a format that this doorlist does not know")
	}
	return h, nil
}

// load stops at the header's size: a stage that was added since is not part of the copy.
func (c filterCopier) load(ctx context.Context, name, draft string, h dump.Header) error {
	if err := c.to.BFLoadChunk(ctx, draft, dump.HeaderIterator, h.Encode()).Err(); err != nil {
		if h.IsOwn() && redis.HasErrorPrefix(err, dump.ErrBadData.Error()) {
			return fmt.Errorf("%w: doorlist made this filter, so only doorlist can load it", err)
		}
		return fmt.Errorf("loading it: %w", err)
	}
	if err := c.to.PExpire(ctx, draft, draftLife).Err(); err != nil {
		return fmt.Errorf("loading it: %w", err)
	}
	for iterator := int64(dump.HeaderIterator); uint64(iterator-dump.HeaderIterator) < h.Bytes(); {
		chunk, err := c.from.BFScanDump(ctx, name, iterator).Result()
		if err != nil {
			return fmt.Errorf("dumping it: %w", err)
		}
		if chunk.Iter <= iterator {
			return errors.New("its dump ended too soon: copy it again")
		}
		if err := c.to.BFLoadChunk(ctx, draft, chunk.Iter, chunk.Data).Err(); err != nil {
			return fmt.Errorf("loading it: %w", err)
		}
		iterator = chunk.Iter
	}
	return nil
}

// publish gives the draft the filter's expiry, and then its name.
func (c filterCopier) publish(ctx context.Context, draft, name string) error {
	const never = -1
	life, err := c.from.PTTL(ctx, name).Result()
	switch {
	case err != nil:
	case life == never:
		err = c.to.Persist(ctx, draft).Err()
	case life <= 0:
		return errors.New("it expired or was deleted during the copy")
	default:
		err = c.to.PExpire(ctx, draft, life).Err()
	}
	if err != nil {
		return fmt.Errorf("copying its expiry: %w", err)
	}
	if c.replace {
		return c.to.Rename(ctx, draft, name).Err()
	}
	renamed, err := c.to.RenameNX(ctx, draft, name).Result()
	if err == nil && !renamed {
		return errNameTaken
	}
	return err
}
