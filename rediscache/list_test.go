package rediscache

import (
	"database/sql"
	"reflect"
	"testing"
)

type review struct {
	Stars  int    `json:"-"`
	Text   string `json:"text,omitempty"`
	Author sql.NullString
	Reply  *string
}

func TestListsKeepEveryLoadedField(t *testing.T) {
	first := review{5, "not UTF-8: \xff", sql.NullString{Valid: true}, new("")}
	checkList(t, []review{first, {}, {Stars: 1}})
	checkList(t, []*review{&first, {}})
}

// Entries outlive a release, so these bytes change only with the format.
func TestTheFormatOfAList(t *testing.T) {
	codec, err := defaultCodec[[]review](true)
	if err != nil {
		t.Fatal(err)
	}
	const golden = "\x02\x0a\x01a\x00\x00\x00\x00\x00\x00\x00\x00"
	if got, err := codec.Marshal([]review{{Stars: 5, Text: "a"}, {}}); string(got) != golden {
		t.Errorf("got %q, %v", got, err)
	}
}

func checkList[V any](t *testing.T, list V) {
	t.Helper()
	codec, err := defaultCodec[V](true)
	if err != nil {
		t.Fatal(err)
	}
	data, err := codec.Marshal(list)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := codec.Unmarshal(data); err != nil || !reflect.DeepEqual(got, list) {
		t.Errorf("%#v came back as %#v, %v", list, got, err)
	}
	for n := range data {
		if got, err := codec.Unmarshal(data[:n]); err == nil {
			t.Errorf("the first %d bytes gave the list %#v", n, got)
		}
	}
	if got, err := codec.Unmarshal(append(data, 0)); err == nil {
		t.Errorf("a byte too many gave %#v", got)
	}
}
