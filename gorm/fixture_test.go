package doorgorm_test

import (
	"log/slog"
	"testing"
	_ "time/tzdata"

	gormmysql "gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/doorlist-go/doorlist"
	doorgorm "github.com/doorlist-go/doorlist/gorm"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/mysql"
)

// A shop is a server, as the application and as doorlist reach it.
type shop struct {
	dsn string
	db  *mysql.DB
}

func TestGORM(t *testing.T) {
	server, err := testserver.StartMySQL(t.Context(), testserver.MariaDB)
	testserver.Require(t, err)
	defer server.Close()
	db, err := mysql.Open(t.Context(), server.URL())
	must(t, err)
	defer db.Close()

	s := shop{server.DSN() + "?parseTime=true&loc=Asia%2FShanghai", db}
	t.Run("rows are those of GORM", s.testRows)
	t.Run("soft deletes", s.testSoftDeletes)
	t.Run("composite keys and lists", s.testKeys)
	t.Run("writes are read at once", s.testWrites)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s shop) open(t *testing.T, config gorm.Config, models ...any) *gorm.DB {
	t.Helper()
	config.Logger = logger.Discard
	orm, err := gorm.Open(gormmysql.Open(s.dsn), &config)
	must(t, err)
	t.Cleanup(func() {
		pool, err := orm.DB()
		must(t, err)
		must(t, pool.Close())
	})
	must(t, orm.AutoMigrate(models...))
	return orm
}

func guard[K doorlist.Key, V any](t *testing.T, orm *gorm.DB, config doorlist.Config[K, V]) *doorlist.Guard[K, V] {
	t.Helper()
	config.Logger = slog.New(slog.DiscardHandler)
	g, err := doorgorm.New(t.Context(), orm, config)
	must(t, err)
	t.Cleanup(func() { g.Close() })
	must(t, g.Ready(t.Context()))
	return g
}
