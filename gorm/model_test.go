package doorgorm_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/mysql"
)

type Size struct{ Width, Height int }

type Brand struct{ ID uint }

type Product struct {
	gorm.Model
	Title   string `gorm:"column:name"`
	Note    *string
	Stock   int      // NULL in one row
	Tags    []string `gorm:"serializer:json"`
	Box     Size     `gorm:"embedded;embeddedPrefix:box_"`
	Secret  string   `gorm:"->:false;<-:create"`
	Rating  float64  `gorm:"->;-:migration"`
	Shouted string   `gorm:"-"`
	Sold    *time.Time
	Seen    int64 `gorm:"serializer:unixtime;type:datetime"`
	BrandID *uint
	Brand   *Brand
}

func (p *Product) AfterFind(*gorm.DB) error {
	p.Shouted = strings.ToUpper(p.Title)
	return nil
}

func (s shop) testRows(t *testing.T) {
	orm := s.open(t, gorm.Config{NamingStrategy: schema.NamingStrategy{TablePrefix: "shop_", SingularTable: true}}, &Product{})
	must(t, orm.Create([]Product{
		{Title: "Lamp", Note: new("bright"), Stock: 3, Tags: []string{"a", "b"}, Box: Size{1, 2}, Secret: "x", Brand: &Brand{}},
		{Title: "Desk", Note: new("oak"), Sold: new(time.Now()), Seen: 1e9}, {Title: "Chair"},
	}).Error)
	must(t, orm.Exec("UPDATE shop_product SET stock = NULL WHERE id = 3").Error)
	var want []Product
	must(t, orm.Find(&want).Error)

	values, err := guard(t, orm, doorlist.Config[uint, Product]{Source: mysql.Table[uint](s.db, "")}).GetMany(t.Context(), []uint{1, 2, 3})
	must(t, err)
	pointers, err := guard(t, orm, doorlist.Config[uint, *Product]{Source: mysql.Table[uint](s.db, "")}).GetMany(t.Context(), []uint{1, 2, 3})
	must(t, err)
	for _, p := range want {
		if !reflect.DeepEqual(values[p.ID], p) || !reflect.DeepEqual(pointers[p.ID], &p) {
			t.Errorf("got %+v and %+v, want %+v", values[p.ID], pointers[p.ID], p)
		}
	}
}

type Post struct {
	ID      int64
	Draft   bool
	Removed gorm.DeletedAt
}

type Page struct {
	ID        int64
	DeletedAt gorm.DeletedAt `gorm:"zeroValue:1970-01-01 00:00:01"`
}

func (s shop) testSoftDeletes(t *testing.T) {
	orm := s.open(t, gorm.Config{}, &Post{}, &Page{})
	must(t, errors.Join(
		orm.Create([]Post{{ID: 1}, {ID: 2}, {ID: 3, Draft: true}}).Error, orm.Delete(&Post{ID: 2}).Error,
		orm.Exec("INSERT INTO pages VALUES (1, '1970-01-01 00:00:01'), (2, '1970-01-01 00:00:01')").Error, orm.Delete(&Page{ID: 2}).Error))
	source := mysql.Table[int64](s.db, "")
	posts := guard(t, orm, doorlist.Config[int64, Post]{Source: source, Where: "draft = FALSE OR id = 2"})
	for name, c := range map[string]struct {
		guard interface{ Knows(int64) bool }
		want  [3]bool
	}{
		"with a Where":      {posts, [3]bool{true, false, false}},
		"unscoped":          {guard(t, orm.Unscoped(), doorlist.Config[int64, Post]{Source: source}), [3]bool{true, true, true}},
		"with a zero value": {guard(t, orm, doorlist.Config[int64, Page]{Source: source}), [3]bool{true, false, false}},
	} {
		if got := [3]bool{c.guard.Knows(1), c.guard.Knows(2), c.guard.Knows(3)}; got != c.want {
			t.Errorf("%s: the filter holds %v", name, got)
		}
	}
	must(t, orm.Unscoped().Model(&Post{ID: 2}).Update("removed", nil).Error)
	_, err := posts.Get(t.Context(), 2)
	must(t, err)
}

type Item struct {
	Tenant int64  `gorm:"primaryKey;autoIncrement:false"`
	SKU    string `gorm:"primaryKey;size:20"`
	BinNo  int64  `gorm:"index"`
}

func (Item) TableName() string { return "stock" }

func (s shop) testKeys(t *testing.T) {
	orm := s.open(t, gorm.Config{}, &Item{})
	items := []Item{{7, "AB-1", 1}, {7, "AB-2", 1}, {8, "AB-1", 2}}
	must(t, orm.Create(items).Error)
	type key struct {
		Tenant int64
		SKU    string
	}
	item, err := guard(t, orm, doorlist.Config[key, Item]{Source: mysql.Table[key](s.db, "")}).Get(t.Context(), key{8, "AB-1"})
	if item != items[2] {
		t.Errorf("got %v, %v", item, err)
	}
	bin, err := guard(t, orm, doorlist.Config[int64, []Item]{Source: mysql.List[int64](s.db, "", "BinNo")}).Get(t.Context(), 1)
	if !reflect.DeepEqual(bin, items[:2]) {
		t.Errorf("got %v, %v", bin, err)
	}
}
