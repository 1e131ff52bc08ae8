package doorgorm

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"gorm.io/gorm"
)

// A zoning turns a time that the source read, in UTC, into the one that GORM would.
type zoning func(time.Time) time.Time

// zonings returns those of a table's columns. MySQL's DATETIME holds no zone, and GORM
// takes it to be in the one that its DSN names, usually as loc=Local.
func zonings(ctx context.Context, orm *gorm.DB, table string) (map[string]zoning, error) {
	if orm.Name() != "mysql" {
		return nil, nil
	}
	orm = orm.Session(&gorm.Session{NewDB: true, Context: ctx})
	var now any
	if err := orm.Raw("SELECT NOW()").Row().Scan(&now); err != nil {
		return nil, fmt.Errorf("ask for GORM's time zone: %w", err)
	}
	sample, _ := now.(time.Time) // text, without parseTime
	zone := sample.Location()
	if zone == time.UTC {
		return nil, nil
	}
	rows, err := orm.Table(table).Limit(0).Rows()
	if err != nil {
		return nil, fmt.Errorf("read the types of the columns: %w", err)
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	byColumn := map[string]zoning{}
	for _, column := range columns {
		switch column.DatabaseTypeName() {
		case "TIMESTAMP":
			byColumn[column.Name()] = func(t time.Time) time.Time { return t.In(zone) }
		case "DATETIME", "DATE":
			byColumn[column.Name()] = func(t time.Time) time.Time {
				return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
			}
		}
	}
	return byColumn, cmp.Or(err, rows.Err())
}
