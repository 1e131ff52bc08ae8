package sqldb

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
)

var items = Schema{
	Table: "items", FoldCase: true, Primary: []string{"id"},
	Columns: []string{"id", "tenant", "sku", "slug", "email", "state", "a+b", "note"},
	Indexes: []Index{
		{Columns: []string{"tenant", "sku"}, Unique: true},
		{Columns: []string{"slug"}, Unique: true, Where: "((state)::text = ANY (ARRAY['new'::text, 'paid'::text]))"},
		{Columns: []string{"lower(email)"}, Unique: true, Where: "(email IS NOT NULL)"},
		{Columns: []string{"note"}, Unique: true, Where: "(length(note) > 1)"},
		{Columns: []string{"state", "a+b"}},
	},
}

func TestKey(t *testing.T) {
	for lookup, want := range map[doorlist.Lookup]string{
		{}:                       "[id]",
		{Key: "SKU+tenant"}:      "[sku tenant]",
		{Key: "id+a+b+sku"}:      "[id a+b sku]",
		{Key: "lower(email)"}:    "[lower(email)]",
		{Key: "sku", Many: true}: "[sku]",
		{Key: "slug", Where: "STATE = 'paid' AND id > 0"}: "[slug]",
		{Key: "slug", Where: "state <> 'new'"}:            "(id, lower(email), slug where state IN ('new', 'paid'), tenant+sku)",
		{Key: "note"}:                                     "--list items:note,",
		{Key: "state+a+b"}:                                "no index keeps state+a+b",
		{Key: "tenant+"}:                                  `no column ""`,
		{Key: "id+ID"}:                                    "repeats a column",
		{Key: strings.Repeat("id+", 8) + "id"}:            "at most 8",
		{Where: "gone IS NULL"}:                           `no column "gone"`,
	} {
		key, err := items.Key(lookup)
		if got := fmt.Sprint(key, err); !strings.Contains(got, want) || (err == nil) != (want[0] == '[') {
			t.Errorf("%+v: got %s, want %s", lookup, got, want)
		}
	}
	if _, err := (Schema{Table: "my items", Columns: []string{"a"}}).Key(doorlist.Lookup{Key: "a"}); !strings.Contains(err.Error(), "--list 'my items:a'") {
		t.Errorf("got %v", err)
	}
}

func TestPaging(t *testing.T) {
	for key, want := range map[string]string{"sku tenant": "tenant sku", "tenant": "tenant", "sku": "id", "slug": "id", "state": "state"} {
		if got := strings.Join(items.Paging(strings.Fields(key)), " "); got != want {
			t.Errorf("%s is paged by %s, want %s", key, got, want)
		}
	}
	if items.Indexed([]string{"sku"}) || !items.Indexed([]string{"sku", "state"}) {
		t.Error("a key is indexed just if an index begins with one of its columns")
	}
}

func TestACompositeKeyHasTheIdentityOfItsPartsAndOfNoOthers(t *testing.T) {
	lower := func(dst []byte, key string) ([]byte, error) {
		if key == "?" {
			return dst, doorlist.ErrUnjudged
		}
		return append(dst, strings.ToLower(key)...), nil
	}
	types := KeyTypes{{Kind: doorlist.Text}, {Kind: doorlist.Text, Identify: lower, Exact: func(key string) bool { return key != "" }}, {Kind: doorlist.Unsigned}}
	table := types.Describe(doorlist.Table{}, doorlist.Lookup{})
	texts := []string{"", "a", "A", "aa", ":", `\`, "a:", "\x00\x00\x00\x00", "a\x00\x00\x00\x01"}
	seen := map[string][2]string{}
	for _, a := range texts {
		for _, b := range texts {
			key, parts := doorlist.JoinKey(a, b, "18446744073709551615"), [2]string{a, strings.ToLower(b)}
			identity, err := table.Identify([]byte("kept"), key)
			stored := types.Join([]doorlist.ID{{Text: parts[0]}, {Text: parts[1]}, {Int: -1}}).Text
			if other, ok := seen[stored]; err != nil || string(identity) != "kept"+stored || ok && other != parts || table.Exact(key) != (b != "") {
				t.Errorf("%q: %q, %v; stored as %q, as is %q", key, identity, err, stored, other)
			}
			seen[stored] = parts
		}
	}
	for key, want := range map[string]error{
		"a:b": doorlist.ErrInvalidKey, "a:b:-1": doorlist.ErrInvalidKey, "a:b:01": doorlist.ErrInvalidKey, `\a:b:1`: doorlist.ErrInvalidKey,
		"a:?:x": doorlist.ErrInvalidKey, "a:?:1": doorlist.ErrUnjudged,
	} {
		if _, err := table.Identify(nil, key); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", key, err, want)
		}
	}
}

func TestInLeavesOutKeysThatNoRowCanHave(t *testing.T) {
	operand := func(name string) Operand {
		return Operand{SQL: name, Bind: BindSigned, Placeholder: func(n int) string { return fmt.Sprint("$", n) }}
	}
	condition, args := In(operand("a"), operand("b"))([]string{"1:x", "1:2", "3", "4:5"})
	if condition != "(a = $1 AND b = $2 OR a = $3 AND b = $4)" || !slices.Equal(args, []any{int64(1), int64(2), int64(4), int64(5)}) {
		t.Errorf("got %s, %v", condition, args)
	}
	if condition, args = In(operand("a"))([]string{"x", "1", "2"}); condition != "a IN ($1,$2)" || len(args) != 2 {
		t.Errorf("got %s, %v", condition, args)
	}
}

func TestTheRowsAfterACursor(t *testing.T) {
	s := Scan[int]{Order: []string{"a", "b", "c"}, NoRowValues: true}
	if got := s.after([]string{"1", "2", "3"}); got != "(a > 1 OR a = 1 AND (b > 2 OR b = 2 AND c > 3))" {
		t.Errorf("got %s", got)
	}
}
