package rediscache

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

type tree struct {
	Name     string
	Children []*tree
}

type timestamps struct{ Created time.Time }

type product struct {
	timestamps
	ID    int64 `json:"id"`
	Note  sql.NullString
	Tags  map[string][]byte
	Extra json.RawMessage
	Tree  *tree
}

func roundTrip[V any](t *testing.T, value V) {
	t.Helper()
	codec, err := defaultCodec[V](false)
	if err != nil {
		t.Fatal(err)
	}
	data, err := codec.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := codec.Unmarshal(data); err != nil || !reflect.DeepEqual(got, value) {
		t.Errorf("%#v came back as %#v, %v", value, got, err)
	}
}

func TestDefaultCodecChangesNothing(t *testing.T) {
	roundTrip(t, "not UTF-8: \xff")
	roundTrip(t, json.RawMessage(`{"a": "<b>",  "n": 1.50}`))
	roundTrip(t, int64(1<<63-1))
	roundTrip(t, &product{
		timestamps: timestamps{time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC)},
		ID:         1<<53 + 1, Note: sql.NullString{String: "\ufffd", Valid: true},
		Tags: map[string][]byte{"k": {0xff}}, Extra: json.RawMessage(`"<>"`), Tree: &tree{Children: []*tree{{Name: "leaf"}}},
	})
	if _, err := (jsonCodec[tree]{}).Marshal(tree{Name: "\xff"}); err == nil {
		t.Error("a string that JSON would change was stored")
	}
}

func refusal[V any]() error {
	_, err := defaultCodec[V](false)
	return err
}

func TestTypesThatJSONWouldChangeAreRefused(t *testing.T) {
	type secret struct{ hash string }
	_ = secret{}.hash
	for want, err := range map[string]error{
		".Users.hash is unexported": refusal[struct{ Users []secret }](),
		".Skip is left out": refusal[struct {
			Skip int `json:"-"`
		}](),
		"of type interface": refusal[map[string]any](),
		"embeds Time": refusal[struct {
			time.Time
			ID int
		}](),
		`shares the JSON name "Created"`: refusal[struct {
			timestamps
			Created int
		}](),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestShapeFollowsTheFields(t *testing.T) {
	type before struct{ ID int }
	type renamed struct{ ID int }
	type after struct{ ID, Stock int }
	if shape(reflect.TypeFor[before]()) != shape(reflect.TypeFor[renamed]()) || shape(reflect.TypeFor[before]()) == shape(reflect.TypeFor[after]()) {
		t.Error("entries must be shared exactly when the fields are the same")
	}
}

// testdata/row-v1.bin is the entry of this row, which a release may have left in Redis.
func TestALoadedStructKeepsEveryField(t *testing.T) {
	type row struct {
		timestamps
		ID      int64   `json:"-"`
		Hash    string  `json:"x"`
		Stock   *uint   `json:",omitempty"`
		Price   float64 `json:",string"`
		Note    sql.NullString
		Extra   json.RawMessage
		Doc     any
		Derived func() `db:"-"`
	}
	want := &row{
		timestamps: timestamps{time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC)},
		ID:         -7, Hash: "\xff", Stock: new(uint(0)), Price: 0.1, Note: sql.NullString{Valid: true}, Extra: []byte("[1, 2]"), Doc: "text",
	}
	codec, err := defaultCodec[*row](true)
	if err != nil {
		t.Fatal(err)
	}
	golden, err := os.ReadFile("testdata/row-v1.bin")
	if data, errData := codec.Marshal(want); err != nil || errData != nil || !bytes.Equal(data, golden) {
		t.Errorf("got %x, %v; want %x, %v", data, errData, golden, err)
	}
	if got, err := codec.Unmarshal(golden); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := defaultCodec[struct{ Secret sealed }](true); err == nil || !strings.Contains(err.Error(), "struct.Secret") {
		t.Errorf("a field that cannot be read back gave %v", err)
	}
}

type sealed struct{ value any }

func (s *sealed) Scan(value any) error {
	s.value = value
	return nil
}
