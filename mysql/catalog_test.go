package mysql

import (
	"strings"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
)

// WouldReuse reports whether a table's latest description would serve again while it is recent.
func WouldReuse(db *DB, table string) bool {
	return db.server.catalog.latest(doorlist.Lookup{Table: table}).fitsDefinition()
}

func TestADescriptionThatRacedAnAlterIsNotReused(t *testing.T) {
	const definition = "CREATE TABLE `t` (\n  `a` int DEFAULT NULL,\n  `k` varchar(9) NOT NULL,\n  PRIMARY KEY (`k`)\n" +
		") ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin"
	key := column{name: "k", index: 1, fullType: "varchar(9)", collation: "utf8mb4_bin"}
	for _, change := range [][2]string{
		{"", ""},
		{"  `a` int DEFAULT NULL,\n", ""},
		{"  PRIMARY", "  `z` int,\n  PRIMARY"},
		{"(9)", "(8)"},
		{"(9)", "(9) COLLATE utf8mb4_general_ci"},
		{"(9)", "(9) CHARACTER SET latin1"},
		{"_bin", "_general_ci"},
		{"InnoDB", "MyISAM"},
	} {
		var c catalog
		read := strings.Replace(definition, change[0], change[1], 1)
		c.note(doorlist.Lookup{}, table{definition: read, readAt: time.Now(), engine: "InnoDB", key: []column{key}, columns: []column{{name: "a", fullType: "int"}, key}})
		if reused := c.recent(doorlist.Lookup{}, read) != nil; reused != (read == definition) {
			t.Errorf("with %q for %q, it is reused: %v", change[1], change[0], reused)
		}
	}
}
