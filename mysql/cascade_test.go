package mysql_test

import (
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
)

func TestCascadesRescanOnlyIfTheyCanAddAKey(t *testing.T) {
	onBothFeeds(t, both, func(r *rig, watch func(string) *watcher) {
		r.exec(`CREATE TABLE country (id INT PRIMARY KEY, v INT); CREATE TABLE region LIKE country;
			CREATE TABLE city (country INT, id INT, region INT, PRIMARY KEY (country, id),
				FOREIGN KEY (country) REFERENCES country (id) ON UPDATE CASCADE ON DELETE CASCADE,
				FOREIGN KEY (region) REFERENCES region (id) ON UPDATE CASCADE);
			CREATE TABLE t (id INT PRIMARY KEY, country INT, city INT,
				FOREIGN KEY (country, city) REFERENCES city (country, id) ON UPDATE CASCADE ON DELETE SET NULL);
			INSERT INTO country VALUES (1, 0); INSERT INTO region VALUES (1, 0); INSERT INTO city VALUES (1, 1, 1); INSERT INTO t VALUES (1, 1, 1)`)
		r.prepare("country")
		db := watch("id").db
		lookups := []doorlist.Lookup{{}, {Key: "country", Many: true}, {Where: "city IS NULL"}, {Where: "city > 0 AND country IS NOT NULL"}}
		for _, step := range [][2]string{
			{"UPDATE country SET v = 1, id = 1; UPDATE region SET id = 2", "none none none none"},
			{"UPDATE country SET id = 2", "drop lost drop lost"},
			{"UPDATE city SET id = 2", "drop drop lost lost"},
			{"DELETE FROM country", "drop drop lost drop"},
		} {
			var watchers []*watcher
			for _, l := range lookups {
				l.Table = "t"
				watchers = append(watchers, r.watchLookup(db, l))
			}
			r.exec(step[0])
			var got []string
			for _, w := range watchers {
				switch told, lost := w.take(); {
				case lost != nil:
					got = append(got, "lost")
				case told.drops > 0:
					got = append(got, "drop")
				default:
					got = append(got, "none")
				}
				w.Close()
			}
			if strings.Join(got, " ") != step[1] {
				r.Errorf("%s: got %v, want %s", step[0], got, step[1])
			}
		}
	})
}
