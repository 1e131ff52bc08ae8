// Package config gathers the binary's settings. A flag overrides a DOORLIST_*
// variable, which overrides the YAML file, which overrides the default.
package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/internal/app/filterstore"
)

// Off is the address that turns a listener off.
const Off = "off"

// The values of DataSync, named as Redis's appendfsync names them.
const (
	Always      = "always"
	EverySecond = "everysec"
)

const defaultCacheSize = 64 << 20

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

	// The values of --table, --list and --columns, until they are merged into Tables.
	tableSpecs, listSpecs, columnSpecs []string

	// tableHint names a setting that was given, even if empty, and that means
	// nothing without tables.
	tableHint string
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

// RequireTables returns an error unless c names tables, and a database for each.
func (c Config) RequireTables() error {
	const addDB = "add --db mysql://user:password@host/database, postgres://... or sqlite:PATH"
	databases := c.Databases()
	homeless := slices.IndexFunc(databases, func(d Database) bool { return d.URL == "" })
	switch {
	case c.DB == "" && (len(databases) == 0 || len(databases) == 1 && homeless == 0):
		return errors.New("no database is given: " + addDB)
	case homeless >= 0:
		return fmt.Errorf("%s has no database: give it a db, or %s", databases[homeless].Shards[0], addDB)
	case len(databases) == 0:
		return errors.New("no table is given: add --table NAME, or --table NAME:KEY if the key is not the primary key")
	}
	for i, d := range databases {
		if err := d.Validate(); err != nil && d.URL == c.DB {
			return err
		} else if err != nil {
			return fmt.Errorf("%s: %w", d.Shards[0], err)
		}
		if j := slices.IndexFunc(databases[:i], func(other Database) bool { return other.URL == d.URL }); j >= 0 {
			return fmt.Errorf("%s and %s are in one database, which has one feed: give both the same", databases[j].Shards[0], d.Shards[0])
		}
	}
	return nil
}

// Limits returns what the process may ask of each database.
func (c Config) Limits() doorlist.Limits {
	return doorlist.Limits{MaxConnections: c.MaxConnections, BarrierRate: c.BarrierRate}
}

// Open connects to one of the databases.
func (c Config) Open(ctx context.Context, target database.Target) (*database.DB, error) {
	return database.OpenWithLimits(ctx, target.URL, target.Feed, c.Limits())
}

func (c Config) validate() error {
	if err := c.Limits().Validate(); err != nil {
		return fmt.Errorf("check --max-connections and --barrier-rate: %w", err)
	}
	if err := database.FeedKind(c.Feed).Validate(); err != nil {
		return err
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
		if err := c.validateTable(t); err != nil {
			return fmt.Errorf("table %q: %w", t.Name, err)
		}
	}
	return nil
}

func (c Config) validateTable(t TableSettings) error {
	if err := t.validate(); err != nil {
		return err
	}
	_, err := c.Guard(t)
	return cmp.Or(err, c.checkShards(t))
}
