// Package config gathers the binary's settings. A flag overrides a DOORLIST_*
// variable, which overrides the YAML file, which overrides the default.
package config

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/internal/app/filterstore"
	"github.com/doorlist-go/doorlist/internal/app/tables"
)

// Off is the address that turns a listener off.
const Off = "off"

// The values of DataSync, named as Redis's appendfsync names them.
const (
	Always      = "always"
	EverySecond = "everysec"
)

const (
	defaultCacheSize = 64 << 20

	// entryOverhead is what the local cache spends on an entry besides its key
	// and row. Without it, tiny rows would take many times the configured size.
	entryOverhead = 200
)

// Config is every setting. Its YAML names are those of the flags, with "_" for "-".
type Config struct {
	DB     string          `yaml:"db"`
	Feed   string          `yaml:"feed"`
	Tables []TableSettings `yaml:"tables"`
	Fresh  bool            `yaml:"fresh"` // of each table that sets none

	MaxConnections int `yaml:"max_connections"`
	BarrierRate    int `yaml:"barrier_rate"`

	Redis       string `yaml:"redis"`
	RedisPrefix string `yaml:"redis_prefix"`
	Fleet       bool   `yaml:"fleet"`
	CacheSize   Size   `yaml:"cache_size"` // of each table that sets none

	HTTP string `yaml:"http"`
	RESP string `yaml:"resp"`

	Data       string `yaml:"data"`
	DataMemory Size   `yaml:"data_memory"`
	DataSync   string `yaml:"data_sync"`

	TokenFile      string `yaml:"token_file"`
	AdminTokenFile string `yaml:"admin_token_file"`
	TLSCert        string `yaml:"tls_cert"`
	TLSKey         string `yaml:"tls_key"`

	RateLimit      float64  `yaml:"rate_limit"`
	RateBurst      int      `yaml:"rate_burst"`
	TrustedProxies []string `yaml:"trusted_proxies"`

	LogFormat string `yaml:"log_format"`

	// The values of --table and --columns, until they are merged into Tables.
	tableSpecs, columnSpecs []string

	// tableHint names a setting that was given, even if empty, and that means
	// nothing without tables.
	tableHint string
}

// TableSettings is the settings of one table. Zero values are the guard's defaults.
type TableSettings struct {
	Name    string   `yaml:"name"`
	Key     string   `yaml:"key"`
	Columns []string `yaml:"columns"`
	ServeAs string   `yaml:"serve_as"`
	Aliases []string `yaml:"aliases"`
	Rules   Rules    `yaml:"rules"`

	CacheSize    Size     `yaml:"cache_size"`
	TTL          Lifetime `yaml:"ttl"`
	ServeExpired Duration `yaml:"serve_expired"`
	StaleIfError Duration `yaml:"stale_if_error"`
	MarkerTTL    Lifetime `yaml:"marker_ttl"`
	LoadTimeout  Duration `yaml:"load_timeout"`
	Fresh        *bool    `yaml:"fresh"`
	MaxLag       Duration `yaml:"max_lag"`
	Rebuild      string   `yaml:"rebuild"`
	Audit        *bool    `yaml:"audit"`
}

// Rules is [doorlist.Rules] as the file spells it.
type Rules struct {
	Min       *Integer `yaml:"min"`
	Max       *Integer `yaml:"max"`
	MinLength Integer  `yaml:"min_length"`
	MaxLength Integer  `yaml:"max_length"`
	Pattern   string   `yaml:"pattern"`
}

// Default returns the settings that hold when nothing is given.
func Default() Config {
	return Config{
		HTTP:        "127.0.0.1:8380",
		RESP:        "127.0.0.1:6380",
		RedisPrefix: "doorlist:",
		CacheSize:   defaultCacheSize,
		DataMemory:  filterstore.DefaultMaxMemory,
		DataSync:    Always,
		LogFormat:   "text",
	}
}

// ServedName is the name under which clients ask for the table.
func (t TableSettings) ServedName() string { return cmp.Or(t.ServeAs, t.Name) }

// Guard returns the guard's part of t's settings: all but Source, Cache and Logger.
func (c Config) Guard(t TableSettings) (tables.Config, error) {
	guard := tables.Config{
		Columns: t.Columns,
		Rules: doorlist.Rules{
			Min: (*int64)(t.Rules.Min), Max: (*int64)(t.Rules.Max),
			MinLength: int(t.Rules.MinLength), MaxLength: int(t.Rules.MaxLength),
		},
		TTL:             time.Duration(t.TTL),
		ServeExpired:    time.Duration(t.ServeExpired),
		StaleIfError:    time.Duration(t.StaleIfError),
		MarkerTTL:       time.Duration(t.MarkerTTL),
		LoadTimeout:     time.Duration(t.LoadTimeout),
		MaxLag:          time.Duration(t.MaxLag),
		Fresh:           *cmp.Or(t.Fresh, &c.Fresh),
		RebuildSchedule: t.Rebuild,
		NoAudit:         t.Audit != nil && !*t.Audit,
		CacheSize:       int64(cmp.Or(t.CacheSize, c.CacheSize)),
		Weigh: func(key string, row json.RawMessage) int {
			return min(entryOverhead+len(key)+cap(row), math.MaxInt32)
		},
	}
	if guard.Fresh && (t.MaxLag > 0 || t.ServeExpired > 0 || t.StaleIfError > 0) {
		return guard, errors.New("a fresh table is never stale: remove its max_lag, serve_expired and stale_if_error, or give it fresh: false")
	}
	if t.Rules.Pattern == "" {
		return guard, nil
	}
	if _, err := regexp.Compile(t.Rules.Pattern); err != nil {
		return guard, fmt.Errorf("read the key pattern: %w", err)
	}
	var err error
	guard.Rules.Pattern, err = regexp.Compile(`^(?:` + t.Rules.Pattern + `)$`)
	return guard, err
}

// RequireTables returns an error unless c names a database and a table.
func (c Config) RequireTables() error {
	switch {
	case c.DB == "":
		return errors.New("no database is given: add --db mysql://user:password@host/database, postgres://... or sqlite:PATH")
	case len(c.Tables) == 0:
		return errors.New("no table is given: add --table NAME, or --table NAME:KEY if the key is not the primary key")
	}
	return nil
}

// Limits returns what the process may ask of its database.
func (c Config) Limits() doorlist.Limits {
	return doorlist.Limits{MaxConnections: c.MaxConnections, BarrierRate: c.BarrierRate}
}

// OpenDB connects to the database.
func (c Config) OpenDB(ctx context.Context) (*database.DB, error) {
	return database.OpenWithLimits(ctx, c.DB, database.FeedKind(c.Feed), c.Limits())
}

func (c Config) validate() error {
	if err := c.Limits().Validate(); err != nil {
		return fmt.Errorf("check --max-connections and --barrier-rate: %w", err)
	}
	if feed := database.FeedKind(c.Feed); feed != "" && feed != database.Log && feed != database.Triggers {
		return fmt.Errorf("the feed is %q: it must be log or triggers", c.Feed)
	}
	if c.LogFormat != "text" && c.LogFormat != "json" {
		return fmt.Errorf("the log format is %q: it must be text or json", c.LogFormat)
	}
	if c.DataSync != Always && c.DataSync != EverySecond {
		return fmt.Errorf("--data-sync is %q: it must be always or everysec", c.DataSync)
	}
	if (c.TLSCert == "") != (c.TLSKey == "") {
		return errors.New("TLS needs both --tls-cert and --tls-key")
	}
	for i, t := range c.Tables {
		if t.Name == "" {
			return fmt.Errorf("table number %d has no name", i+1)
		}
		if _, err := c.Guard(t); err != nil {
			return fmt.Errorf("table %q: %w", t.Name, err)
		}
	}
	return nil
}
