package sqldb

import (
	"encoding/json"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAppendJSON(t *testing.T) {
	moment := time.Date(2024, 1, 2, 3, 4, 5, 6000, time.FixedZone("", 3600))
	for _, c := range []struct {
		format Format
		value  any
		want   string
	}{
		{Native, nil, `null`},
		{Native, uint64(math.MaxUint64), `18446744073709551615`},
		{Native, float32(0.1), `0.1`},
		{Native, math.NaN(), `"NaN"`},
		{Native, math.Inf(1), `"Infinity"`},
		{Native, []byte("hi"), `"aGk="`},
		{Text, []byte("<hi>\n"), `"<hi>\n"`},
		{Text, "\xff", `"/w=="`},
		{Number, []byte("12345678901234567890.10"), `12345678901234567890.10`},
		{Number, []byte("0000.50"), `0.50`},
		{Number, "-Infinity", `"-Infinity"`},
		{JSON, []byte(`{"a": [1, 2]}`), `{"a":[1,2]}`},
		{JSON, `{"a": `, `"{\"a\": "`},
		{LocalTime, []byte("2024-01-02 03:04:05.600"), `"2024-01-02T03:04:05.600"`},
		{UTCTime, []byte("2024-01-02 03:04:05"), `"2024-01-02T03:04:05Z"`},
		{UTCTime, []byte("0000-00-00 00:00:00"), `"0000-00-00 00:00:00"`},
		{UTCTime, moment, `"2024-01-02T02:04:05.000006Z"`},
		{LocalTime, moment, `"2024-01-02T03:04:05.000006"`},
		{Date, moment, `"2024-01-02"`},
	} {
		if got, err := appendJSON([]byte("["), c.format, c.value); err != nil || string(got) != "["+c.want {
			t.Errorf("%#v in format %d: got %s, %v; want [%s", c.value, c.format, got, err, c.want)
		}
	}
}

func FuzzAppendJSON(f *testing.F) {
	f.Add(uint8(Number), []byte("007"))
	f.Add(uint8(JSON), []byte("[1,"))
	f.Fuzz(func(t *testing.T, format uint8, value []byte) {
		if got, err := appendJSON(nil, Format(format)%(UTCTime+1), value); err != nil || !json.Valid(got) {
			t.Errorf("got %s, %v", got, err)
		}
	})
}

func FuzzAppendString(f *testing.F) {
	f.Add("plain")
	f.Add("\"\\\b\f\n\r\t\x00\x1f\x7f é\u2028")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "?")
		var back string
		if err := json.Unmarshal(appendString(nil, text), &back); err != nil || back != text {
			t.Errorf("%q came back as %q, %v", text, back, err)
		}
	})
}

// allocated counts bytes, to which the runtime's own small allocations add next to nothing.
func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAWideValueIsCopiedOnce(t *testing.T) {
	wide := strings.Repeat("a \"line\"\n", 1<<17)
	for format, value := range map[Format]any{Native: wide, Text: []byte(wide), Binary: []byte(wide)} {
		var object []byte
		got := allocated(func() {
			object, _ = appendJSON(nil, format, value)
			object, _ = appendJSON(object, Native, int64(1))
		})
		// The race detector makes slices.Grow allocate twice.
		once := allocated(func() { object = slices.Grow([]byte(nil), len(object)) })
		if got > once+uint64(len(wide))/2 {
			t.Errorf("format %d: %d bytes were allocated, where one copy takes %d", format, got, once)
		}
	}
}

func TestPasswordsStayOutOfMessages(t *testing.T) {
	for raw, valid := range map[string]bool{
		"mysql://ann:secret@db:3306/shop":          true,
		"mysql://ann:sec@secret@db/shop":           true,
		"postgres://ann@db/shop?password=secret":   true,
		"mysql://ann:secret%zz@db/shop":            false,
		"mysql://ann:12/secret@db/shop":            false,
		"mysql://ann:12?secret@db/shop":            false,
		"mysql://ann:12#secret@db/shop":            false,
		"mysql://ann:x@secret?x@db/shop":           false,
		"ann:secret@tcp(db:3306)/shop":             false,
		"postgres://ann:secret@db/shop?name=a%40b": true,
	} {
		var message string
		u, err := ParseURL(raw)
		if err != nil {
			message = err.Error()
		} else {
			message = Redact(u)
		}
		if (err == nil) != valid || strings.Contains(message, "secret") {
			t.Errorf("%s gave %q", raw, message)
		}
	}
}
