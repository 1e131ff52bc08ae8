package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/database"
)

// ShardSettings is one item of a table's shards. An empty field is the table's own.
type ShardSettings struct {
	Name string `yaml:"name"`
	DB   string `yaml:"db"`
	Feed string `yaml:"feed"`
}

// UnmarshalYAML reads the fields, or a name alone. In this older form of the
// method, the decoder still refuses unknown fields.
func (s *ShardSettings) UnmarshalYAML(unmarshal func(any) error) error {
	if unmarshal(&s.Name) == nil {
		return nil
	}
	type fields ShardSettings
	return unmarshal((*fields)(s))
}

// A Shard is a lookup in one database. A table that is not sharded has one, with no name.
type Shard struct {
	// Name is that of its SQL table. If other shards have that too, "#" and its
	// place in the list follow.
	Name   string
	Table  TableSettings
	Lookup doorlist.Lookup
	Target database.Target
}

// String names the shard in messages.
func (s Shard) String() string {
	if s.Name == "" {
		return fmt.Sprintf("%q", s.Table.Name)
	}
	return fmt.Sprintf("shard %q of %q", s.Name, s.Table.Name)
}

// Shards returns those of t, in the order of its settings.
func (c Config) Shards(t TableSettings) []Shard {
	shardOf := func(s ShardSettings) Shard {
		return Shard{
			Table:  t,
			Lookup: doorlist.Lookup{Table: cmp.Or(s.Name, t.Name), Key: string(t.Key), Many: t.Many, Where: t.Where},
			Target: database.NewTarget(cmp.Or(s.DB, t.DB, c.DB), database.FeedKind(cmp.Or(s.Feed, t.Feed, c.Feed))),
		}
	}
	if len(t.Shards) == 0 {
		return []Shard{shardOf(ShardSettings{})}
	}
	shards, uses := make([]Shard, len(t.Shards)), map[string]int{}
	for i, s := range t.Shards {
		shards[i] = shardOf(*s)
		uses[shards[i].Lookup.Table]++
	}
	for i := range shards {
		s := &shards[i]
		if s.Name = s.Lookup.Table; uses[s.Name] > 1 {
			s.Name += fmt.Sprint("#", i+1)
		}
	}
	return shards
}

// checkShards refuses a shard that is listed twice, whose rows a list would repeat.
func (c Config) checkShards(t TableSettings) error {
	first := map[[2]string]int{}
	for i, s := range c.Shards(t) {
		place := [2]string{s.Target.URL, s.Lookup.Table}
		if j, repeated := first[place]; repeated {
			return fmt.Errorf("shards number %d and %d are the same table: give each its own name or db", j+1, i+1)
		}
		first[place] = i
	}
	return nil
}

// A Database is one that the settings name, and the shards that are in it.
type Database struct {
	database.Target
	Shards []Shard
}

// Databases returns each database once, in the order of first use.
func (c Config) Databases() (databases []Database) {
	for _, t := range c.Tables {
		for _, shard := range c.Shards(t) {
			i := slices.IndexFunc(databases, func(d Database) bool { return d.Target == shard.Target })
			if i < 0 {
				i, databases = len(databases), append(databases, Database{Target: shard.Target})
			}
			databases[i].Shards = append(databases[i].Shards, shard)
		}
	}
	return databases
}
