package mysql

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist"
)

// A catalog keeps the latest description of each lookup that was asked for.
type catalog struct {
	mu     sync.Mutex
	tables map[doorlist.Lookup]*table
}

func (c *catalog) note(lookup doorlist.Lookup, t table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tables == nil {
		c.tables = map[doorlist.Lookup]*table{}
	}
	c.tables[lookup] = &t
}

func (c *catalog) latest(lookup doorlist.Lookup) *table {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tables[lookup]
}

// reuseFor is how long a description may be used again. A guard that starts asks
// for two or three, and MySQL's information_schema takes milliseconds over each.
const reuseFor = 5 * time.Second

// recent returns a recent description that has the given definition, or nil.
func (c *catalog) recent(lookup doorlist.Lookup, definition string) *table {
	if t := c.latest(lookup); t != nil && t.definition == definition && time.Since(t.readAt) < reuseFor && t.fitsDefinition() {
		return t
	}
	return nil
}

// fitsDefinition reports whether t's definition spells out its columns and engine.
// They are read after it, so an ALTER may have come between, and been undone since.
func (t *table) fitsDefinition() bool {
	lines := strings.Split(t.definition, "\n")[1:]
	end := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, ") ENGINE="+t.engine+" ") })
	if end < len(t.columns) || strings.HasPrefix(lines[len(t.columns)], "  `") {
		return false
	}
	for i, c := range t.columns {
		rest, ok := strings.CutPrefix(strings.TrimSuffix(lines[i], ",")+" ", "  "+quote(c.name)+" "+c.fullType+" ")
		switch {
		case !ok:
			return false
		case !slices.Contains(t.keyNames(), c.name):
		case c.collation == "":
			ok = !strings.HasPrefix(rest, "unsigned")
		case strings.Contains(rest, "COLLATE ") || strings.Contains(rest, "CHARACTER SET "):
			ok = strings.Contains(rest, "COLLATE "+c.collation+" ")
		default:
			ok = strings.Contains(lines[end]+" ", " COLLATE="+c.collation+" ")
		}
		if !ok {
			return false
		}
	}
	return true
}
