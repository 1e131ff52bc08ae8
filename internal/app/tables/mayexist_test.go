package tables_test

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/tables"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
	"github.com/doorlist-go/doorlist/internal/testing/tablestest"
)

func expectMaybe(t *testing.T, table *tables.Served, want map[string]bool) {
	t.Helper()
	keys, maybe := slices.Sorted(maps.Keys(want)), make([]bool, len(want))
	if err := table.MayExist(t.Context(), nil, netip.Addr{}, keys, maybe); err != nil {
		t.Fatal(err)
	}
	for i, key := range keys {
		if maybe[i] != want[key] {
			t.Errorf("%.40q may exist: %v", key, maybe[i])
		}
	}
}

func TestOddIntegerKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := faketable.Integers(10)
		table := tablestest.Serve(t, "ids", fake, tables.NewMeter())
		time.Sleep(time.Second)
		expectMaybe(t, table, map[string]bool{
			"7": true, "11": false, "007": true, "7.0": true, "\t7": true, "7abc": true, "-0": true,
			"abc": false, "": false, "😀": false, "99999999999999999999": false,
		})
		fake.Put("0", "what MySQL finds for abc")
		expectMaybe(t, table, map[string]bool{"abc": true})
	})
}

func TestOddTextKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := faketable.New(doorlist.Table{Name: "names", Kind: doorlist.Text, Identify: func(dst []byte, key string) ([]byte, error) {
			if strings.Contains(key, "😀") || !utf8.ValidString(key) {
				return dst, doorlist.ErrInvalidKey
			}
			return append(dst, strings.TrimRight(key, " ")...), nil
		}})
		fake.Put("bob", "")
		table := tablestest.Serve(t, "names", fake, tables.NewMeter())
		time.Sleep(time.Second)
		expectMaybe(t, table, map[string]bool{"bob": true, "ann": false, "😀": false, "bob\xff": true, "bob" + strings.Repeat(" ", 5000): true})

		// The column may have been altered, for all that the guard knows.
		fake.Barriers.Fail(errors.New("the feed is cut"))
		expectMaybe(t, table, map[string]bool{"😀": true})
	})
}

func TestOtherSpellingsOfAKeyMayExist(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := faketable.New(doorlist.Table{Name: "flags", Kind: doorlist.Text, Identify: func(dst []byte, key string) ([]byte, error) {
			if key != "true" && key != "false" {
				return dst, doorlist.ErrInvalidKey
			}
			return append(dst, key...), nil
		}})
		fake.Put("true", "")
		table := tablestest.Serve(t, "flags", fake, tables.NewMeter())
		time.Sleep(time.Second)
		expectMaybe(t, table, map[string]bool{"true": true, "false": false, "TRUE": true})
	})
}
