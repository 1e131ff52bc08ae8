package rowmap

import (
	"database/sql"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestSnakeCase(t *testing.T) {
	for name, want := range map[string]string{
		"ID": "id", "UserID": "user_id", "HTTPCode": "http_code", "TagIDs": "tag_ids", "URLsSeen": "urls_seen", "IsOK": "is_ok",
		"APIUser": "api_user", "IPAsn": "ip_asn", "Line1": "line1", "SHA256Sum": "sha256_sum", "Created_At": "created_at", "ÉtéÀ": "été_à",
	} {
		if got := snakeCase(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

type (
	stamps struct{ CreatedAt time.Time }
	Owner  struct{ OwnerID int }
)

func TestColumnsOfAStruct(t *testing.T) {
	type row struct {
		stamps
		*Owner
		sql.NullString `db:"note"`
		Name           string         `db:"Title,omitempty"`
		Derived        map[string]int `db:"-"`
		_              int
	}
	for _, typ := range []reflect.Type{reflect.TypeFor[row](), reflect.TypeFor[*row]()} {
		s, err := Of(typ)
		if got := strings.Join(s.Columns(), " "); err != nil || got != "created_at owner_id note Title" {
			t.Errorf("%v: got %q, %v", typ, got, err)
		}
	}
}

func TestTypesThatNoRowCanFill(t *testing.T) {
	type nested struct{ Owner Owner }
	for want, typ := range map[string]reflect.Type{
		"values of type string":         reflect.TypeFor[string](),
		"values of type sql.NullString": reflect.TypeFor[sql.NullString](),
		"nested.Owner is of type":       reflect.TypeFor[nested](),
		"Tags is of type []string":      reflect.TypeFor[struct{ Tags []string }](),
		"Raw is of type sql.RawBytes":   reflect.TypeFor[struct{ Raw sql.RawBytes }](),
		"embed it by value":             reflect.TypeFor[struct{ *stamps }](),
		"no exported field":             reflect.TypeFor[struct{ name string }](),
	} {
		if _, err := Of(typ); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", typ, err, want)
		}
	}
}
