package doorgorm

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"

	"gorm.io/gorm"
	"gorm.io/gorm/callbacks"
	"gorm.io/gorm/schema"

	"github.com/doorlist-go/doorlist"
)

// A scanner fills a model from a row.
type scanner struct {
	orm     *gorm.DB // for hooks
	fields  []*schema.Field
	zonings map[string]zoning // by column
}

func newScanner(orm *gorm.DB, model *schema.Schema) scanner {
	// The context of orm may be a request's, and the guard outlives that.
	s := scanner{orm: orm.Session(&gorm.Session{NewDB: true, Context: context.WithoutCancel(orm.Statement.Context)})}
	for _, column := range model.DBNames {
		if field := model.FieldsByDBName[column]; field.Readable {
			s.fields = append(s.fields, field)
		}
	}
	return s
}

func (s scanner) columns() (columns []string) {
	for _, field := range s.fields {
		columns = append(columns, field.DBName)
	}
	return columns
}

func (s scanner) scan(row doorlist.Row, target any) error {
	model := reflect.ValueOf(target).Elem()
	if model.Kind() == reflect.Pointer {
		model.Set(reflect.New(model.Type().Elem()))
		model = model.Elem()
	}
	values := make([]any, len(s.fields))
	for i, field := range s.fields {
		if s.zoning(field) != nil {
			values[i] = new(sql.NullTime)
		} else {
			values[i] = field.NewValuePool.Get()
		}
	}
	if err := row.Scan(values...); err != nil {
		return err
	}
	for i, field := range s.fields {
		if err := s.set(model, field, values[i]); err != nil {
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
	}
	if hook, ok := model.Addr().Interface().(callbacks.AfterFindInterface); ok && !s.orm.Statement.SkipHooks {
		return hook.AfterFind(s.orm)
	}
	return nil
}

// zoning returns nil unless the field takes a time that needs one.
func (s scanner) zoning(field *schema.Field) zoning {
	if field.IndirectFieldType.Kind() == reflect.String {
		return nil
	}
	return s.zonings[field.DBName]
}

func (s scanner) set(model reflect.Value, field *schema.Field, scanned any) error {
	ctx, inZone := s.orm.Statement.Context, s.zoning(field)
	if inZone == nil {
		defer field.NewValuePool.Put(scanned)
		return field.Set(ctx, model, scanned)
	}
	switch t := scanned.(*sql.NullTime); {
	case !t.Valid:
		return nil
	case t.Time.IsZero(): // 0000-00-00
		scanned = t.Time
	default:
		scanned = inZone(t.Time)
	}
	if field.Serializer != nil {
		serializer := field.NewValuePool.Get().(sql.Scanner)
		if err := serializer.Scan(scanned); err != nil {
			return err
		}
		scanned = serializer
	}
	return field.Set(ctx, model, scanned)
}
