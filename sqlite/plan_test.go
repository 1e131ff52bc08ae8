package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// An explainer keeps the plan of each query that it runs.
type explainer struct {
	*sql.DB
	plans []string
}

func (e *explainer) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	steps, err := sqldb.Collect(ctx, e.DB, func(s *string) []any { return []any{new(int), new(int), new(int), s} }, "EXPLAIN QUERY PLAN "+query, args...)
	if err != nil {
		return nil, err
	}
	e.plans = append(e.plans, strings.Join(steps, "; "))
	return e.DB.QueryContext(ctx, query, args...)
}

func TestLoadsAndScansSeek(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "test.db")
	must(os.WriteFile(path, nil, 0o600))
	db, err := Open(t.Context(), "sqlite:"+path)
	must(err)
	defer db.Close()
	_, err = db.loads.Exec(`CREATE TABLE t (n INTEGER PRIMARY KEY, a INT, b TEXT, c TEXT, gone INT);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20010) INSERT INTO t SELECT i, i / 2, i, i, NULL FROM n;
		CREATE INDEX ab ON t (a, b); CREATE UNIQUE INDEX ca ON t (c, a) WHERE gone IS NULL`)
	must(err)
	for _, asked := range []doorlist.Lookup{
		{Key: "a", Many: true}, {Key: "b+a", Many: true}, {Key: "a+c", Where: "gone IS NULL"}, {Key: "c", Many: true, Where: "gone IS NULL"},
	} {
		asked.Table = "t"
		l, err := db.describe(t.Context(), asked, 0)
		must(err)
		e := &explainer{DB: db.loads}
		layout := l.layout(db.loads)
		layout.Select = func([]string, bool) (string, sqldb.Querier) { return "*", e }
		reader := sqldb.Reader{
			Layout:   func(context.Context, bool) (sqldb.Layout, error) { return layout, nil },
			Outdated: func(error) bool { return false },
		}
		var keys []string
		for n := range 256 {
			keys = append(keys, strings.Repeat(fmt.Sprint(n, ":"), len(l.key)-1)+fmt.Sprint(n))
		}
		for _, keys := range [][]string{keys, keys[:1]} {
			must(reader.Read(t.Context(), doorlist.Query{Keys: keys, Columns: []string{"n"}, Limit: 1001}, func(doorlist.Row) error { return nil }))
		}
		for _, plan := range e.plans {
			if strings.Contains(plan, "SCAN") {
				t.Errorf("%+v is loaded by %.200s", asked, plan)
			}
		}
		must(scan(t.Context(), e, l, l.id, func([]doorlist.ID) error { return nil }))
		if plan := e.plans[len(e.plans)-1]; !strings.Contains(plan, "SEARCH") || strings.Contains(plan, "TEMP") || len(l.key) > 1 && !strings.Contains(plan, ")>(?,?)") {
			t.Errorf("the second chunk of %+v is read by %s", asked, plan)
		}
	}
}
