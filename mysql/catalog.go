package mysql

import (
	"slices"
	"strings"
	"sync"
	"time"
)

// A catalog keeps the latest description of each table and key that was asked for.
type catalog struct {
	mu     sync.Mutex
	tables map[[2]string]*table
}

func (c *catalog) note(name, key string, t table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tables == nil {
		c.tables = map[[2]string]*table{}
	}
	c.tables[[2]string{name, key}] = &t
}

func (c *catalog) latest(name, key string) *table {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tables[[2]string{name, key}]
}

// reuseFor is how long a description may be used again. A guard that starts asks
// for two or three, and MySQL's information_schema takes milliseconds over each.
const reuseFor = 5 * time.Second

// recent returns a recent description that has the given definition, or nil.
func (c *catalog) recent(name, key, definition string) *table {
	if t := c.latest(name, key); t != nil && t.definition == definition && time.Since(t.readAt) < reuseFor && t.fitsDefinition() {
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
		case c.index != t.key.index:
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
