package doorgorm_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"gorm.io/gorm"

	"github.com/doorlist-go/doorlist"
	doorgorm "github.com/doorlist-go/doorlist/gorm"
	"github.com/doorlist-go/doorlist/mysql"
)

type Counter struct{ ID, N int64 }

type syncFunc func(context.Context) error

func (f syncFunc) Sync(ctx context.Context) error { return f(ctx) }

func (s shop) testWrites(t *testing.T) {
	other := s.open(t, gorm.Config{}, &Counter{})
	counters := guard(t, other, doorlist.Config[int64, Counter]{Source: mysql.Table[int64](s.db, "")})
	errRollBack := errors.New("roll back")
	set := func(db *gorm.DB, n int64) error { return db.Model(&Counter{ID: 1}).Update("n", n).Error }

	for i, config := range []gorm.Config{{}, {PrepareStmt: true}, {SkipDefaultTransaction: true}} {
		// A feed is often quick enough by itself, so this records what had committed at each Sync.
		var seen []int64
		witness := syncFunc(func(context.Context) error {
			var c Counter
			err := other.Find(&c).Error
			seen = append(seen, c.N)
			return errors.Join(err, errors.New("a failure, which must not fail the write"))
		})
		orm := s.open(t, config)
		must(t, orm.Use(doorgorm.ReadYourWrites(counters, witness)))

		for _, c := range []struct {
			want  int64
			write func() error
		}{
			{1, func() error { return orm.Create(&Counter{1, 1}).Error }},
			{2, func() error { return set(orm, 2) }},
			{3, func() error { return orm.Exec("UPDATE counters SET n = 3").Error }},
			{4, func() error { return set(orm.Session(&gorm.Session{PrepareStmt: true}), 4) }},
			{5, func() error { return orm.Connection(func(db *gorm.DB) error { return set(db, 5) }) }},
			{6, func() error {
				_, err := gorm.G[Counter](orm).Where("id = 1").Update(t.Context(), "n", 6)
				return err
			}},
			{7, func() error {
				tx := orm.Begin()
				return errors.Join(set(tx, 7), tx.Commit().Error)
			}},
			{8, func() error {
				return orm.Transaction(func(tx *gorm.DB) error {
					err := set(tx, 8)
					_ = tx.Transaction(func(tx *gorm.DB) error { return errors.Join(set(tx, 99), errRollBack) })
					return err
				})
			}},
			{0, func() error { return orm.Delete(&Counter{ID: 1}).Error }},
		} {
			seen = nil
			must(t, c.write())
			_ = orm.Transaction(func(tx *gorm.DB) error { return errors.Join(set(tx, 99), errRollBack) })
			if got, _ := counters.Get(t.Context(), 1); got.N != c.want || !slices.Equal(seen, []int64{c.want}) {
				t.Errorf("configuration %d: got %d, with syncs at %v, want %d", i, got.N, seen, c.want)
			}
		}
	}
}
