package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// flags returns every flag, each bound to its field of c.
func (c *Config) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.SortFlags = false
	text := func(field *string, name, usage string) { f.StringVar(field, name, *field, usage) }

	f.String("config", "", "YAML `file` with these settings and those of each table")
	text(&c.DB, "db", "database `URL`: mysql://user:password@host:port/db, postgres://... or sqlite:PATH")
	f.StringArrayVar(&c.tableSpecs, "table", nil, "table, as `NAME[:KEY]`; KEY is a column or a+b, by default the primary key (repeatable)")
	f.StringArrayVar(&c.listSpecs, "list", nil, "table, as `NAME:KEY`, whose rows that share a KEY are served as a list (repeatable)")
	text(&c.Feed, "feed", "how changes are followed, `log|triggers` (default log; SQLite has triggers only)")
	f.StringArrayVar(&c.columnSpecs, "columns", nil, "`list` of columns to serve besides the key: name,price or products.name or '*'")
	f.BoolVar(&c.Fresh, "fresh", c.Fresh, "never serve a stale row: rows wait for the barrier too, as absent keys do")
	f.IntVar(&c.MaxConnections, "max-connections", c.MaxConnections, "most `connections` to open to each database, at least 5 (default 12)")
	f.IntVar(&c.BarrierRate, "barrier-rate", c.BarrierRate, "ceiling on the barrier `queries` of one second (default 500 in a flood, more for callers that loop)")
	f.Var(&c.CacheSize, "cache-size", "memory for each table's cached rows")
	text(&c.Redis, "redis", "`URL` of a Redis that several servers share as a cache")
	text(&c.RedisPrefix, "redis-prefix", "`prefix` of doorlist's keys in that Redis")
	f.BoolVar(&c.Fleet, "fleet", c.Fleet, "share two log streams and two scans among all the processes on that Redis")
	text(&c.HTTP, "http", "`address` for HTTP, or off")
	text(&c.RESP, "resp", "`address` for the Redis protocol, or off")
	text(&c.Data, "data", "`directory` for the filters that BF.* commands make (default doorlist, in the user's state directory)")
	f.Var(&c.DataMemory, "data-memory", "memory for those filters together")
	text(&c.DataSync, "data-sync", "when their writes are synced to the disk, `always|everysec`")
	text(&c.TokenFile, "token-file", "`file` with the token that clients must present (or set DOORLIST_TOKEN)")
	text(&c.AdminTokenFile, "admin-token-file", "`file` with a separate token for administering (or set DOORLIST_ADMIN_TOKEN)")
	text(&c.TLSCert, "tls-cert", "PEM `file` with the certificate chain of both listeners")
	text(&c.TLSKey, "tls-key", "PEM `file` with its private key")
	f.Float64Var(&c.RateLimit, "rate-limit", c.RateLimit, "absent or invalid `keys` a second that each client may ask for (default no limit)")
	f.IntVar(&c.RateBurst, "rate-burst", c.RateBurst, "such `keys` that may come at once (default 10 seconds' worth)")
	f.StringSliceVar(&c.TrustedProxies, "trusted-proxies", c.TrustedProxies, "`addresses` or networks whose X-Forwarded-For is believed")
	text(&c.LogFormat, "log-format", "format of the log, `text|json`")
	return f
}

// AddFlags adds the named flags to a command's, or all if none is named.
// [Load] reads them.
func AddFlags(to *pflag.FlagSet, names ...string) {
	to.SortFlags = false
	defaults := Default()
	defaults.flags().VisitAll(func(f *pflag.Flag) {
		if len(names) == 0 || slices.Contains(names, f.Name) {
			f.Value, f.DefValue = &recorder{Value: f.Value}, strings.TrimSuffix(f.DefValue, "[]")
			to.AddFlag(f)
		}
	})
}

// A recorder keeps a flag's arguments, to be applied over the file's settings.
type recorder struct {
	pflag.Value
	arguments []string
}

func (r *recorder) Set(argument string) error {
	r.arguments = append(r.arguments, argument)
	return r.Value.Set(argument)
}

// Load returns the settings, given a command's parsed flags. It reads only the
// variables of flags that the command has.
func Load(given *pflag.FlagSet) (Config, error) {
	c := Default()
	if paths, _ := arguments(given.Lookup("config")); len(paths) > 0 {
		if err := c.readFile(paths[len(paths)-1]); err != nil {
			return c, err
		}
	}
	var errs []error
	c.flags().VisitAll(func(f *pflag.Flag) {
		values, origin := arguments(given.Lookup(f.Name))
		for _, value := range values {
			if err := f.Value.Set(value); err != nil {
				errs = append(errs, fmt.Errorf("read %s: %w", origin, err))
			}
		}
	})
	if err := errors.Join(errs...); err != nil {
		return c, err
	}
	c.tableHint = cmp.Or(c.tableHint, hintInFlags(given))
	c.selectTables()
	nameByKeys(c.Tables)
	if err := c.assignColumns(); err != nil {
		return c, err
	}
	return c, c.validate()
}

// arguments returns what was given for f: on the command line, or else in its variable.
func arguments(f *pflag.Flag) (values []string, origin string) {
	if f == nil {
		return nil, ""
	}
	r, ours := f.Value.(*recorder)
	if !ours {
		return nil, ""
	}
	if f.Changed {
		return r.arguments, "--" + f.Name
	}
	variable := variableOf(f.Name)
	switch value := os.Getenv(variable); {
	case value == "":
		return nil, ""
	case f.Name == "table", f.Name == "list": // a variable cannot be repeated
		return splitList(value), variable
	default:
		return []string{value}, variable
	}
}

func variableOf(flag string) string {
	return "DOORLIST_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func splitList(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
