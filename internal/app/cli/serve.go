package cli

import (
	"errors"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/server"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve --db URL --table NAME[:KEY]...",
		Short: "Guard tables, and serve their rows over HTTP and the Redis protocol",
		Long: `Guard tables, and serve their rows over HTTP and the Redis protocol.

It refuses a table whose changes it could not follow, and prints the fix. Only
the key is served until --columns names more. With --data and no --db it serves
Bloom filters alone.

Each flag has a variable: --db is DOORLIST_DB, which keeps the password out of
the process list. A flag overrides its variable, and both override --config.`,
		Example: `  doorlist serve --db mysql://app:secret@localhost/shop --table products --columns name,price
  doorlist serve --db sqlite:shop.db --table products --table users:email --columns 'products.*'
  doorlist serve --config doorlist.yaml
  DOORLIST_TOKEN=$(openssl rand -hex 32) doorlist serve --config doorlist.yaml --http :8380
  doorlist serve --data ./filters`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd) },
	}
	config.AddFlags(cmd.Flags())
	return cmd
}

func serve(cmd *cobra.Command) (err error) {
	c, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	filtersOnly := c.Data != "" && c.DB == "" && len(c.Tables) == 0
	switch err := c.RequireTables(); {
	case err != nil && !filtersOnly:
		return err
	case filtersOnly && c.Redis != "":
		return errors.New("--redis caches the rows of tables, and none is given: add --db and --table, or leave it out")
	case c.Data != "" && c.RESP == config.Off:
		return errors.New("the filters in --data are served over the Redis protocol, which is off: give --resp an address")
	case c.HTTP == config.Off && c.RESP == config.Off:
		return errors.New("both listeners are off: give --http or --resp an address")
	}

	log := newLogger(cmd.ErrOrStderr(), c.LogFormat)
	s, err := server.Listen(c, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if !filtersOnly {
		if err := s.Guard(cmd.Context()); err != nil {
			return err
		}
	}
	if err := s.Serve(cmd.Context(), nil); err != nil {
		return err
	}
	log.Info("stopped serving")
	return nil
}

func newLogger(w io.Writer, format string) *slog.Logger {
	if format == "json" {
		return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Value.Kind() == slog.KindDuration { // or it would be nanoseconds, with no unit
				return slog.String(a.Key, a.Value.String())
			}
			return a
		}}))
	}
	return slog.New(slog.NewTextHandler(w, nil))
}
