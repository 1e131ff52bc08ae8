package rowstest

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
)

type item struct {
	ID    int64
	Name  string
	Cents int
	Stock *int
}

// BenchmarkColdRead compares the source's loader with a hand-written Load, 256 keys at a time.
func BenchmarkColdRead(b *testing.B) {
	const rows, batch = 20_480, 256
	for _, kind := range kinds {
		d := open(b, kind)
		values := make([]string, rows)
		for i := range values {
			values[i] = fmt.Sprintf("%d, 'the name of item %[1]d', %[1]d, 7", i)
		}
		table := d.create("id BIGINT PRIMARY KEY, name TEXT, cents INT, stock INT", values...)
		d.exec(table, d.pick("ANALYZE TABLE @t", "ANALYZE @t", "ANALYZE"))
		for name, load := range map[string]doorlist.LoadFunc[int64, item]{"source": nil, "by hand": d.loadItems(table)} {
			g := guard(d, table, doorlist.Config[int64, item]{Load: load, CacheSize: batch})
			var next int64
			b.Run(kind+"/"+name, func(b *testing.B) {
				b.ReportAllocs()
				for keys := make([]int64, batch); b.Loop(); {
					for i := range keys {
						next++
						keys[i] = next % rows
					}
					if found, err := g.GetMany(b.Context(), keys); len(found) != batch {
						b.Fatal(len(found), err)
					}
				}
			})
		}
	}
}

func (d *database) loadItems(table string) doorlist.LoadFunc[int64, item] {
	return func(ctx context.Context, ids []int64) (map[int64]item, error) {
		condition, args := "= ANY ($1::int8[])", []any{ids}
		if d.kind != "postgres" {
			condition, args = "IN (?"+strings.Repeat(",?", len(ids)-1)+")", make([]any, len(ids))
			for i, id := range ids {
				args[i] = id
			}
		}
		rows, err := d.db.SQL().QueryContext(ctx, "SELECT id, name, cents, stock FROM "+table+" WHERE id "+condition, args...)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		found := make(map[int64]item, len(ids))
		for rows.Next() {
			var it item
			if err := rows.Scan(&it.ID, &it.Name, &it.Cents, &it.Stock); err != nil {
				return nil, err
			}
			found[it.ID] = it
		}
		return found, rows.Err()
	}
}
