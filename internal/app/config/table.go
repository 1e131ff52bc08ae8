package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/internal/app/tables"
	"github.com/doorlist-go/doorlist/internal/sql/rowfilter"
)

// entryOverhead is what the local cache spends on an entry besides its key
// and row. Without it, tiny rows would take many times the configured size.
const entryOverhead = 200

// TableSettings is the settings of one table. Zero values are the guard's defaults.
type TableSettings struct {
	Name    string   `yaml:"name"`
	Key     Key      `yaml:"key"`
	Many    bool     `yaml:"many"`
	MaxRows Integer  `yaml:"max_rows"`
	Where   string   `yaml:"where"`
	Columns []string `yaml:"columns"`
	ServeAs string   `yaml:"serve_as"`
	Aliases []string `yaml:"aliases"`
	Rules   Rules    `yaml:"rules"`

	DB     string           `yaml:"db"`
	Feed   string           `yaml:"feed"`
	Shards []*ShardSettings `yaml:"shards"`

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

	// byKey is its name if it has no ServeAs, and its table has other such lookups.
	byKey string
}

// Rules is [doorlist.Rules] as the file spells it.
type Rules struct {
	Min       *Integer `yaml:"min"`
	Max       *Integer `yaml:"max"`
	MinLength Integer  `yaml:"min_length"`
	MaxLength Integer  `yaml:"max_length"`
	Pattern   string   `yaml:"pattern"`
}

// ServedName is the name under which clients ask for the table.
func (t TableSettings) ServedName() string { return cmp.Or(t.ServeAs, t.byKey, t.Name) }

func (t TableSettings) validate() error {
	switch {
	case t.Many && t.Key == "":
		return errors.New("a list needs the column that its rows share: write --list NAME:COLUMN, or give it a key")
	case t.MaxRows != 0 && !t.Many:
		return errors.New("max_rows bounds a list: add many: true, or leave it out")
	case t.Shards != nil && len(t.Shards) == 0:
		return errors.New("its list of shards is empty: name them, or leave it out")
	}
	for i, s := range t.Shards {
		switch {
		case s == nil: // as a value, YAML would leave it out, and its rows would be "not found"
			return fmt.Errorf("shard number %d is empty: give it a name or a db", i+1)
		case database.IsURL(s.Name):
			return fmt.Errorf("shard number %d has a URL in place of a table's name: write db: before it", i+1)
		}
	}
	_, err := rowfilter.Parse(t.Where)
	return err
}

// Guard returns the guard's part of t's settings: all but Source, Cache and Logger.
// The shards of a table divide its cache among them.
func (c Config) Guard(t TableSettings) (tables.Config, error) {
	guard := tables.Config{
		Columns: t.Columns,
		MaxRows: int(t.MaxRows),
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
		CacheSize:       max(int64(cmp.Or(t.CacheSize, c.CacheSize))/int64(max(len(t.Shards), 1)), 1),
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
