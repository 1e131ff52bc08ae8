package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/doorlist-go/doorlist/internal/app/database"
)

// selectTables makes --table and --list the list of tables. One that the file
// also names keeps its settings.
func (c *Config) selectTables() {
	specs := slices.Concat(c.tableSpecs, c.listSpecs)
	if len(specs) == 0 {
		return
	}
	inFile := c.Tables
	nameByKeys(inFile)
	c.Tables = nil
	for i, spec := range specs {
		name, key := database.SplitTable(spec)
		c.Tables = append(c.Tables, selectTable(inFile, TableSettings{Name: name, Key: Key(key), Many: i >= len(c.tableSpecs)}))
	}
}

// selectTable returns what the file says of the lookup that a flag gives.
func selectTable(inFile []TableSettings, given TableSettings) TableSettings {
	if i := slices.IndexFunc(inFile, func(t TableSettings) bool {
		return t.byKey != "" && t.Name == given.Name && t.Key == given.Key && t.Many == given.Many
	}); i >= 0 {
		return inFile[i]
	}
	i := slices.IndexFunc(inFile, func(t TableSettings) bool { return t.ServedName() == given.Name })
	if i < 0 {
		return given
	}
	t := inFile[i]
	if given.Many && !t.Many { // these are about another key
		t.Aliases, t.Rules = nil, Rules{}
	}
	t.Key, t.Many = cmp.Or(given.Key, t.Key), given.Many || t.Many
	return t
}

// nameByKeys tells apart the lookups of one table that have no serve_as. Those
// that name a key become NAME_by_KEY.
func nameByKeys(tables []TableSettings) {
	unnamed := map[string]int{}
	for _, t := range tables {
		if t.ServeAs == "" {
			unnamed[t.Name]++
		}
	}
	for i, t := range tables {
		if t.ServeAs == "" && t.Key != "" && unnamed[t.Name] > 1 {
			words := strings.FieldsFunc(string(t.Key), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
			tables[i].byKey = t.Name + "_by_" + strings.Join(words, "_")
		}
	}
}

// columnPrefixes name t in --columns. A table's name stands for all the lookups that are named after it.
func (t TableSettings) columnPrefixes() []string {
	return []string{t.ServedName() + ".", cmp.Or(t.ServeAs, t.Name) + "."}
}

// assignColumns gives each column of --columns to the table that it names, or
// else to all. They replace the columns that the file gives those tables.
func (c *Config) assignColumns() error {
	specs := splitList(strings.Join(c.columnSpecs, ","))
	if len(specs) > 0 && len(c.Tables) == 0 {
		return errors.New("--columns needs a table: add --table NAME")
	}
	columns := make([][]string, len(c.Tables))
	for _, spec := range specs {
		owner := "" // the longest match, since a table's name may hold a dot too
		for _, t := range c.Tables {
			for _, prefix := range t.columnPrefixes() {
				if strings.HasPrefix(spec, prefix) && len(prefix) > len(owner) {
					owner = prefix
				}
			}
		}
		for i, t := range c.Tables {
			if owner == "" || slices.Contains(t.columnPrefixes(), owner) {
				columns[i] = append(columns[i], spec[len(owner):])
			}
		}
	}
	for i := range c.Tables {
		t := &c.Tables[i]
		if columns[i] != nil {
			t.Columns = columns[i]
		}
		if slices.Contains(t.Columns, "*") {
			t.Columns = []string{"*"}
		}
	}
	return nil
}
