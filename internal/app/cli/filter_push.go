package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/redis/redisurl"
	"github.com/doorlist-go/doorlist/redisfilter"
)

func newFilterPushCommand() *cobra.Command {
	var (
		name    string
		replace bool
	)
	cmd := &cobra.Command{
		Use:   "push FILE --redis URL --name NAME",
		Short: "Upload a file of \"filter build\" to Redis, for package redisfilter",
		Long: `Upload a file of "filter build" to Redis, for package redisfilter.

It needs no Redis module. The filter is swapped in at one instant, once all of it
is there. It then has the keys of the file, and those added since the upload
began. A guard that uses it scans its table first, so an old file hides no row.`,
		Example: `  doorlist filter build -o users.filter users.txt
  doorlist filter push users.filter --redis redis://localhost --name users`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := config.Load(cmd.Flags())
			if err != nil {
				return err
			}
			if c.Redis == "" || name == "" {
				return errors.New("say where the filter goes: pass --redis URL and --name NAME")
			}
			info, err := pushFilter(cmd.Context(), args[0], c.Redis, name, replace)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "pushed filter %q to %s: about %s keys in %s\n",
				name, redisurl.Redact(c.Redis), commas(info.Keys), humanize.IBytes(info.Bytes))
			return err
		},
	}
	config.AddFlags(cmd.Flags(), "redis")
	cmd.Flags().Lookup("redis").Usage = "`URL` of the Redis to keep the filter in"
	cmd.Flags().StringVar(&name, "name", "", "the filter's `name` in Redis")
	cmd.Flags().BoolVar(&replace, "replace", false, "replace a filter of that name, and lose its keys that the file lacks")
	return cmd
}

func pushFilter(ctx context.Context, path, url, name string, replace bool) (info redisfilter.Info, err error) {
	client, err := redisurl.Open(url)
	if err != nil {
		return info, err
	}
	defer client.Close()
	filter, err := redisfilter.New[int64](client, name, redisfilter.Options{}) // integers can ask any filter
	if err != nil {
		return info, err
	}
	set, err := bloom.ReadFile(path)
	if err != nil {
		return info, fmt.Errorf(`%w; push takes a file that "filter build" wrote in doorlist's format`, err)
	}
	built, ok := set.(*bloom.Filter)
	if !ok {
		return info, fmt.Errorf(`push %s: its kind is %v; push takes a file that "filter build" wrote`, path, set.Kind())
	}

	switch _, err := filter.Info(ctx); {
	case err == nil && !replace:
		return info, fmt.Errorf("filter %q is already in Redis, and may hold keys that %s lacks: pass --replace to lose them", name, path)
	case err != nil && !errors.Is(err, redisfilter.ErrUnbuilt):
		return info, err
	}
	if err := filter.Push(ctx, built, redisfilter.AsText); err != nil {
		return info, err
	}
	return filter.Info(ctx)
}
