package doorgorm

import (
	"database/sql/driver"
	"fmt"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// softDelete returns, as row filters, the conditions that a model adds to its every query.
// Those of gorm.DeletedAt and of gorm.io/plugin/soft_delete compare a column with a constant.
func softDelete(statement *gorm.Statement) (conditions []string, err error) {
	statement.Clauses = map[string]clause.Clause{}
	for _, c := range statement.Schema.QueryClauses {
		statement.AddClause(c)
	}
	where, _ := statement.Clauses["WHERE"].Expression.(clause.Where)
	for _, expression := range where.Exprs {
		condition, ok := rowFilter(expression)
		if !ok {
			return nil, fmt.Errorf("one of its fields adds a condition to queries, %v, that is not a column's constant value: "+
				"pass orm.Unscoped(), and write the condition in Where", expression)
		}
		conditions = append(conditions, condition)
	}
	return conditions, nil
}

func rowFilter(expression clause.Expression) (_ string, ok bool) {
	equal, _ := expression.(clause.Eq)
	column, ok := equal.Column.(clause.Column)
	value, err := driver.DefaultParameterConverter.ConvertValue(equal.Value)
	if !ok || err != nil {
		return "", false
	}
	name := quote(`"`, column.Name)
	switch value := value.(type) {
	case nil:
		return name + " IS NULL", true
	case string:
		return name + " = " + quote("'", value), true
	case int64, bool:
		return fmt.Sprint(name, " = ", value), true
	}
	return "", false
}

func quote(mark, text string) string { return mark + strings.ReplaceAll(text, mark, mark+mark) + mark }
