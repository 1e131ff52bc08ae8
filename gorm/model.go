// Package doorgorm guards the table of a GORM model.
//
//	products, err := doorgorm.New(ctx, orm, doorlist.Config[int64, Product]{Source: mysql.Table[int64](db, "")})
//	err = orm.Use(doorgorm.ReadYourWrites(products))
package doorgorm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/doorlist-go/doorlist"
)

// New is [doorlist.New] for a V that is a model, a pointer to one, or for a list a
// slice of either.
//
// A Source with an empty name gets the model's table, and one with no key its primary
// key. A key may name fields or columns. The model's soft delete is added to Where,
// unless orm is Unscoped.
//
// Unless there is a Load, the source reads the rows, on its own connections. They are
// filled as GORM would, with serializers and AfterFind, but with no associations.
func New[K doorlist.Key, V any](ctx context.Context, orm *gorm.DB, config doorlist.Config[K, V]) (*doorlist.Guard[K, V], error) {
	source, ok := config.Source.(doorlist.Relational)
	if !ok {
		return nil, errors.New("guard a model: the Source must be a SQL table")
	}
	statement := &gorm.Statement{DB: orm, Unscoped: orm.Statement.Unscoped}
	if err := statement.Parse(new(V)); err != nil {
		return nil, fmt.Errorf("guard a model: %w", err)
	}
	model := statement.Schema
	address := source.Address()
	address.Table, address.Key = cmp.Or(address.Table, model.Table), keyColumns(model, address.Key)
	config.Source = source.Sibling(address)

	conditions, err := softDelete(statement)
	if err != nil {
		return nil, fmt.Errorf("guard %s: %w", model.Name, err)
	}
	if config.Where != "" {
		conditions = append(conditions, "("+config.Where+")")
	}
	if config.Where = strings.Join(conditions, " AND "); config.Load != nil {
		return doorlist.New(ctx, config)
	}
	if config.Columns != nil {
		return nil, fmt.Errorf("guard %s: its fields name the columns: leave out Columns", model.Name)
	}
	s := newScanner(orm, model)
	if s.zonings, err = zonings(ctx, orm, address.Table); err != nil {
		return nil, fmt.Errorf("guard %s: %w", model.Name, err)
	}
	return newReading(ctx, config, s)
}

// newReading starts a guard whose source reads the fields of s.
func newReading[K doorlist.Key, V any](ctx context.Context, config doorlist.Config[K, V], s scanner) (*doorlist.Guard[K, V], error) {
	for {
		config.Columns, config.Scan = s.columns(), s.scan
		guard, err := doorlist.New(ctx, config)
		missing, ok := errors.AsType[*doorlist.ColumnError](err)
		if !ok {
			return guard, err
		}
		// A field that GORM does not migrate need not be a column: some query may compute it.
		i := slices.IndexFunc(s.fields, func(f *schema.Field) bool { return f.DBName == missing.Column && f.IgnoreMigration })
		if i < 0 {
			return nil, err
		}
		s.fields = slices.Delete(s.fields, i, i+1)
	}
}

func keyColumns(model *schema.Schema, key string) string {
	if key == "" {
		return strings.Join(model.PrimaryFieldDBNames, "+")
	}
	names := strings.Split(key, "+")
	for i, name := range names {
		if field := model.LookUpField(name); field != nil {
			names[i] = cmp.Or(field.DBName, name)
		}
	}
	return strings.Join(names, "+")
}
