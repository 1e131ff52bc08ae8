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

A table whose changes cannot be followed yet is served unprotected, with the fix
in the log, and goes live by itself. Only the key is served until --columns names
more. With --data and no --db it serves Bloom filters alone.

Each flag has a variable: --db is DOORLIST_DB, which keeps the password out of
the process list. A flag overrides its variable, and both override --config.`,
		Example: `  doorlist serve --db mysql://app:secret@localhost/shop --table products --columns name,price
  doorlist serve --db sqlite:shop.db --table products --table users:email --columns 'products.*'
  doorlist serve --db sqlite:shop.db --table items:tenant_id+sku --list orders:customer_id --columns '*'
  doorlist serve --config doorlist.yaml
  doorlist serve --config doorlist.yaml --redis redis://localhost --fleet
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
	if err := c.RequireService(); err != nil {
		return err
	}
	log := newLogger(cmd.ErrOrStderr(), c.LogFormat)
	s, err := server.Listen(c, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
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
