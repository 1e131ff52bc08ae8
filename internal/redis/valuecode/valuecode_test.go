package valuecode

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"math"
	"math/big"
	"math/rand"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"testing/quick"
	"time"
)

// money shows its contents only to the database.
type money struct{ cents int64 }

func (m money) Value() (driver.Value, error) { return m.cents, nil }

func (m *money) Scan(src any) error {
	m.cents, _ = src.(int64)
	return nil
}

type (
	inner struct{ Depth int8 }
	day   time.Time
)

type plain struct {
	inner
	Yes    *bool
	Signed int64
	Size   uint64
	Ratio  float32
	Text   string `json:"-"`
	Bytes  json.RawMessage
	ID     [16]byte
	Null   sql.Null[int32]
	List   []*string
	Table  map[string][]int
}

type everything struct {
	Plain   plain
	When    sql.NullTime
	Day     day
	Price   money
	Big     *big.Int
	Address netip.Addr
	Doc     any
}

func sample() everything {
	moment := time.Date(12020, 1, 2, 3, 4, 5, 6, time.UTC)
	return everything{
		Plain: plain{inner: inner{-1}, Yes: new(false), Size: math.MaxUint64, Ratio: float32(math.Inf(-1)), Text: "\xff", Bytes: []byte{}, List: []*string{nil, new("")}},
		When:  sql.NullTime{Time: moment, Valid: true}, Day: day(moment), Price: money{7}, Big: big.NewInt(-9), Address: netip.MustParseAddr("::1"),
		Doc: map[string]any{"a": []any{nil, 1.5, false, "", json.Number("1.50")}, "b": moment},
	}
}

func roundTrip[V any](t *testing.T, value V) []byte {
	t.Helper()
	if err := Check(reflect.TypeFor[V]()); err != nil {
		t.Fatal(err)
	}
	data, err := Append(nil, reflect.ValueOf(value))
	if err != nil {
		t.Fatal(err)
	}
	var back V
	if rest, err := Read(data, reflect.ValueOf(&back).Elem()); err != nil || len(rest) > 0 || !reflect.DeepEqual(back, value) {
		t.Fatalf("%+v came back as %+v, %v", value, back, err)
	}
	return data
}

func TestValuesComeBackUnchanged(t *testing.T) {
	roundTrip(t, everything{})
	data := roundTrip(t, sample())
	for range 10 {
		if !bytes.Equal(roundTrip(t, sample()), data) {
			t.Fatal("equal values gave different bytes")
		}
	}
	for cut := range data {
		if _, err := Read(data[:cut], reflect.ValueOf(new(everything)).Elem()); err == nil {
			t.Errorf("the first %d of %d bytes were read as a value", cut, len(data))
		}
	}
	type random struct {
		A map[int16][]*float64
		B [2]sql.NullString
		C []struct{ D []byte }
	}
	source := rand.New(rand.NewSource(1))
	for range 100 {
		value, _ := quick.Value(reflect.TypeFor[random](), source)
		roundTrip(t, value.Interface().(random))
	}
}

// rounded loses its cents on the way to the database.
type rounded struct{ money }

func (r rounded) Value() (driver.Value, error) { return r.cents / 100, nil }

func TestWhatWouldChangeIsRefused(t *testing.T) {
	for want, err := range map[string]error{
		"has unexported fields": Check(reflect.TypeFor[[]struct{ _ int }]()),
		"neither a driver.Valuer": Check(reflect.TypeFor[struct {
			time.Time
			_ int
		}]()),
		"cannot be stored": Check(reflect.TypeFor[map[string]error]()),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, value := range []any{rounded{money{150}}, []any{inner{}}} {
		if _, err := Append(nil, reflect.ValueOf(value)); err == nil {
			t.Errorf("%#v was stored", value)
		}
	}
}

func FuzzRead(f *testing.F) {
	data, _ := Append(nil, reflect.ValueOf(sample()))
	f.Add(data)
	f.Fuzz(func(_ *testing.T, data []byte) {
		_, _ = Read(data, reflect.ValueOf(new(everything)).Elem()) // it must not panic
	})
}
