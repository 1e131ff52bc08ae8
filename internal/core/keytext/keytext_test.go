package keytext

import (
	"math"
	"slices"
	"strconv"
	"testing"
	"time"
)

func FuzzPartsHaveOneText(f *testing.F) {
	f.Add("7", "AB-1", "")
	f.Add(`a:b`, `c\`, `d:\e`)
	f.Add(`\:`, `\x:y:z`, `::`)
	f.Fuzz(func(t *testing.T, a, b, c string) {
		if parts, ok := Split(Join(a, b, c), 3); !ok || !slices.Equal(parts[:3], []string{a, b, c}) {
			t.Errorf("%q came back as %q", []string{a, b, c}, parts)
		}
		for _, text := range []string{a, b, c} {
			if parts, ok := Split(text, 3); ok && Join(parts[:3]...) != text {
				t.Errorf("%q is a second text of %q", text, parts)
			}
		}
	})
}

func FuzzIntegersHaveOneText(f *testing.F) {
	for _, text := range []string{"0", "-0", "007", "+7", "-9223372036854775808", "-9223372036854775809", "18446744073709551615", "18446744073709551616", "-"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		signed, _ := strconv.ParseInt(text, 10, 64)
		unsigned, _ := strconv.ParseUint(text, 10, 64)
		want := strconv.FormatInt(signed, 10) == text || strconv.FormatUint(unsigned, 10) == text
		bits, negative, ok := ParseInteger(text)
		if ok != want || ok && (negative && int64(bits) != signed || !negative && bits != unsigned) {
			t.Errorf("%q: %d, %v, %v", text, bits, negative, ok)
		}
	})
}

type item struct {
	Small  int8
	name   string
	ID     [16]byte
	Tenant uint64
}

func TestAStructIsSpelledAndReadBack(t *testing.T) {
	codec, err := CodecOf[item]()
	if err != nil {
		t.Fatal(err)
	}
	key := item{-7, "a:b", [16]byte{':', 15: '\\'}, math.MaxUint64}
	const want = `-7:a\:b:3a000000-0000-0000-0000-00000000005c:18446744073709551615`
	if got := string(codec.Append(nil, key, 0)); got != want {
		t.Errorf("spelled %s", got)
	}
	for _, text := range []string{want, string(codec.Append(nil, key, codec.UUIDs()))} {
		if back, ok := codec.Parse(text); !ok || back != key {
			t.Errorf("%q came back as %v", text, back)
		}
	}
	if owned := codec.Own(key, make([]byte, 8)); owned != key || codec.Hash(owned, 1) != codec.Hash(key, 1) {
		t.Errorf("its copy is %v", owned)
	}
	for _, text := range []string{"128" + want[2:], "-129" + want[2:], "07" + want[2:], want[:len(want)-20] + "-1", "-7:a:b"} {
		if back, ok := codec.Parse(text); ok {
			t.Errorf("%q was read as %v", text, back)
		}
	}
}

func TestOtherTypesAreRefused(t *testing.T) {
	_, float := CodecOf[float64]()
	_, lone := CodecOf[struct{ ID int }]()
	_, date := CodecOf[struct {
		ID  int
		Day time.Time
	}]()
	if float == nil || lone == nil || date == nil {
		t.Error(float, lone, date)
	}
}
