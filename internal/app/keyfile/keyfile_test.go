package keyfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func read(f Format, r io.Reader, workers int) ([]string, error) {
	var mu sync.Mutex
	var all []string
	err := f.Read(r, workers, func(_ int, keys [][]byte) error {
		mu.Lock()
		defer mu.Unlock()
		for _, key := range keys {
			all = append(all, string(key))
		}
		return nil
	})
	return all, err
}

func utf16(order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
	return encoded
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const lines, table = "007\ncafé 😀\nO'Neil\n", "n,id\n1,007\n2,café 😀\n3,O'Neil\n"
	id := Format{Column: "id"}
	for name, c := range map[string]struct {
		format Format
		text   string
	}{
		"clean":                {Format{}, lines},
		"BOM":                  {Format{}, "\uFEFF" + lines},
		"UTF-16LE":             {Format{}, utf16(unicode.LittleEndian, unicode.UseBOM, lines)},
		"UTF-16BE":             {Format{}, utf16(unicode.BigEndian, unicode.UseBOM, lines)},
		"CRLF":                 {Format{}, strings.ReplaceAll(lines, "\n", "\r\n")},
		"CR":                   {Format{}, strings.ReplaceAll(lines, "\n", "\r")},
		"CR, exactly":          {Format{Exact: true}, strings.ReplaceAll(lines, "\n", "\r")},
		"CSV with CR":          {id, "n,id\r\"a\nb\",007\r2,café 😀\r3,O'Neil\r"},
		"formula":              {Format{}, strings.Replace(lines, "007", `="007"`, 1)},
		"CSV formulas":         {id, "n,id\n1,=\"007\"\n2,\"=\"\"café 😀\"\"\"\n3,O'Neil"},
		"formula first":        {Format{Column: "1"}, "=\"007\";a\ncafé 😀;b\nO'Neil;c"},
		"quotes before":        {id, "size \",id\n5\" disk,007\n\n\"Big\" disk,\"café 😀\"\r\n\"open,O'Neil"},
		"quotes after":         {id, "id,n\n007,\"open\ncafé 😀,\"say \"a\", b\"\nO'Neil,5\" disk\n"},
		"quotes of both kinds": {id, "a,b,id\n\"x,y\",5\",007\n1,\"x\ny\",café 😀\n1,2,O'Neil\n"},
		"blank lines":          {Format{}, "\n007\n \t\n\r\ncafé 😀\n\nO'Neil\n\n"},
		"no last newline":      {Format{}, strings.TrimSuffix(lines, "\n")},
		"trimmed":              {Format{Trim: true}, " 007\ncafé 😀\u00a0\n\tO'Neil \n"},
		"CSV":                  {id, table},
		"CSV in UTF-16":        {id, utf16(unicode.LittleEndian, unicode.UseBOM, strings.ReplaceAll(table, "\n", "\r\n"))},
		"semicolons":           {id, strings.ReplaceAll(table, ",", ";")},
		"tabs":                 {id, strings.ReplaceAll(table, ",", "\t")},
		"own delimiter":        {Format{Column: "id", Delimiter: ':'}, strings.ReplaceAll(table, ",", ":")},
		"header case":          {id, strings.Replace(table, "id", " ID ", 1)},
		"exact name wins":      {id, strings.Replace(table, "n,", "ID,", 1)},
		"title":                {id, "Export, March\n\nsep=,\n" + table},
		"empty rows":           {id, table + ",\n\n , \n"},
		"empty last field":     {id, strings.Replace(table, "007", "007,", 1)},
		"short rows":           {id, "id,n\n" + lines},
		"one column":           {id, "\uFEFFId\n" + lines},
		"quoted":               {id, "\"n\";\"id\"\n\"a;\"\"b\"\"\nc\";\"007\"\n2;\"café 😀\"\n3;O'Neil"},
		"quoted rivals":        {Format{Column: "1"}, "007,a\ncafé 😀,\"b;c\"\nO'Neil,\"d\ne|f\n\"\n"},
		"settled rivals":       {Format{Column: "1", Delimiter: ';'}, "007;3\ncafé 😀;3,50\nO'Neil;4,20\n"},
		"by number":            {Format{Column: "2"}, "2;007\n1;café 😀\n3;O'Neil\n"},
	} {
		for _, r := range []io.Reader{strings.NewReader(c.text), iotest.OneByteReader(strings.NewReader(c.text))} {
			if got, err := read(c.format, r, 1); err != nil || !slices.Equal(got, []string{"007", "café 😀", "O'Neil"}) {
				t.Errorf("%s: got %q, %v", name, got, err)
			}
		}
	}
}

func TestDoubtsNameTheirLine(t *testing.T) {
	id := Format{Column: "id"}
	long := strings.Repeat("x", maxRecord+1)
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{Format{}, "a\n\nb \n", `line 3: "b " begins or ends with white space`},
		{Format{}, "a\n\u00a0b\n", "line 2: \"\\u00a0b\" begins or ends"},
		{Format{}, "a\n\"b\"\n", `line 2: "\"b\"" is in quotes`},
		{Format{}, "a\ncaf\xe9\n", `line 2: "caf\xe9" is not valid UTF-8`},
		{Format{}, "a\rb\nc\n", `line 1: "a\rb" holds a carriage return`},
		{Format{}, "a\n\uFEFFb\n", "line 2: \"\\ufeffb\" holds the invisible character U+FEFF"},
		{Format{}, utf16(unicode.LittleEndian, unicode.IgnoreBOM, "a\n"), `line 1: "a\x00" holds a NUL`},
		{Format{}, "\xff\xfea\x00\n\x00\x00\xd8b\x00", "line 2: \"\uFFFDb\" is not valid"},
		{Format{}, "Title\nid;name\n1;a\n", "line 2: this and most lines near it hold ';'"},
		{Format{}, "a\n" + long, "line 2: longer than"},
		{Format{Validate: func(key []byte) error { return fmt.Errorf("bad %s", key) }}, "\na\n", "line 2: bad a"},
		{id, "name,sku\n1,2\n", `no header in the first 20 lines has a column "id"; the file begins "name,sku"`},
		{id, "Id,ID\n1,2\n", `line 1: columns 1 and 2 are both named "id"`},
		{id, "Title\nn,id\n1,a\n2,\n", "line 4: the key is empty"},
		{id, "n,id\nSmith, John,7\n", "line 2: 3 fields where the first row has 2"},
		{id, "n,id,x\n1,a\n", "line 2: 2 fields where the first row has 3"},
		{id, "id,n\n1,a\n2;b\n", "line 3: 1 fields where the first row has 2"},
		{id, "id,n\n\"1,a\"\n", "line 2: 1 fields where the first row has 2"},
		{Format{Column: "1"}, "Export, March\n1;a\n2;b\n", `line 2: ';' could separate the fields of "1;a"`},
		{Format{Column: "1"}, "Prices, March\n1;3,50\n2;4,20\n", `line 2: ';' could separate the fields of "1;3,50", but not those of the first row`},
		{Format{Column: "1", Exact: true}, "Prices, March\r\n\r\n3,50\t1\r\n", `line 3: '\t' could separate`},
		{Format{Column: "2"}, "Prices;March\n1,a;b\n", `line 2: ',' could separate`},
		{Format{Column: "1"}, "Prices\n1;a\n", `line 2: ';' could separate`},
		{Format{Column: "1"}, strings.Repeat("Notes, more\n", 30) + strings.Repeat("1;3,50\n", 30), `line 32: ';' could separate`},
		{Format{Column: "1", Delimiter: ';'}, "Prices, March\n1;3,50\n", "line 2: 2 fields where the first row has 1"},
		{id, "id\n1,5\n", "line 2: 2 fields"},
		{id, "id,n\n1,\"big\n2,b\n3,7\"\n4,d\n", "line 2: a quoted field runs on to line 4"},
		{id, "n,id\r\n\"big,a\r\n7\",b\r\n", "line 2: a quoted field runs on to line 3"},
		{id, "id,\"n\n1,7\"\n2,b\n", "line 1: a quoted field runs on to line 2"},
		{Format{}, "1\n\"2\n", `line 2: "\"2" begins or ends with a quote`},
		{id, "id,n\n2\",b\n", `line 2: "2\"" begins or ends with a quote`},
		{Format{DecimalMark: ','}, "12,003\n", "no whole number under --decimal-mark comma"},
		{Format{DecimalMark: '.'}, "12.003\n", "no whole number under --decimal-mark point"},
		{id, "n,id\n1,\"a\n2,b\n", `line 2: the key "\"a" opens a quote`},
		{id, "n,id\n\"1,a\n" + long + long, "line 3: longer than"},
		{id, "n,id\n\n\"Smith, John,7\n", "line 3: 3 fields"},
		{id, "n,id\r1,a\r2,=\"\"\r", "line 3: the key is empty"},
		{id, "n,id\n1,\"a\r\nb\"\n", "line 2: \"a\\nb\" holds the invisible character U+000A"},
		{id, "n,id\n1, a\n", `line 2: " a" begins or ends`},
		{id, "id\n1.23457E+15\n", `line 2: "1.23457E+15" looks like an integer`},
		{id, "id\n1001.0\n", `line 2: "1001.0" looks like an integer`},
		{id, "id\ncafe\u0301\n", "line 2: \"cafe\u0301\" is not in Unicode's composed form"},
		{Format{Column: "1"}, "1,5;2\n", "line 1: both ',' and ';' could separate"},
		{Format{Column: "1"}, "Title\n1;a\n2;b\n", "line 2: this and most lines near it hold ';'"},
		{Format{Column: "3"}, "1,a\n", `line 1: "1,a" has no column 3`},
	} {
		if _, err := read(c.format, strings.NewReader(c.text), 2); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestAFieldMaySpanLines(t *testing.T) {
	for text, exact := range map[string]bool{
		"id,n\n1,\"Main St\nSpringfield, IL\"\n4,d\n": false,
		"id,n\n1,\"big\n2,b\n3,7\"\n4,d\n":            true,
	} {
		if got, err := read(Format{Column: "id", Exact: exact}, strings.NewReader(text), 1); err != nil || !slices.Equal(got, []string{"1", "4"}) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestARareSemicolonIsNoDelimiter(t *testing.T) {
	text := strings.Repeat("1,a\n", headerWithin) + "2,b; c\n"
	if got, err := read(Format{Column: "1"}, strings.NewReader(text), 1); err != nil || got[len(got)-1] != "2" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWorkersSeeEveryKeyOnceAndTheFirstError(t *testing.T) {
	var want []string
	for i := range 40_000 {
		want = append(want, fmt.Sprintf("%05d%s", i, strings.Repeat("k", i%23)))
	}
	want[777] += strings.Repeat("k", 3*blockBytes)
	got, err := read(Format{}, strings.NewReader(strings.Join(want, "\r\n")), 4)
	if slices.Sort(got); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %d of %d keys, %v", len(got), len(want), err)
	}

	for i := 30_000; i < len(want); i++ {
		want[i] += " "
	}
	if _, err := read(Format{}, strings.NewReader(strings.Join(want, "\n")), 4); err == nil || !strings.HasPrefix(err.Error(), "line 30001:") {
		t.Errorf("got %v", err)
	}
}

func TestAStrayQuoteLosesNoRow(t *testing.T) {
	const rows = 20_000
	var text strings.Builder
	var want []string
	text.WriteString("note,id\n")
	for i := range rows {
		want = append(want, fmt.Sprintf("%05d", i))
		fmt.Fprintf(&text, "\"a \"\"long\"\"\nnote,\non three lines\",%05d\n", i)
	}
	got, err := read(Format{Column: "id"}, strings.NewReader(text.String()), 4)
	if slices.Sort(got); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %d of %d keys, %v", len(got), len(want), err)
	}

	// The quote that is left open has more than a record's length before the next.
	stray := text.String() + "5\" disk,a\n\"open,b\n" + strings.Repeat("some note,c\n", 5*rows) + text.String()
	if got, err := read(Format{Column: "id"}, strings.NewReader(stray), 4); err != nil || len(got) != 7*rows+3 {
		t.Errorf("got %d keys, %v", len(got), err)
	}
	if _, err := read(Format{Column: "id"}, strings.NewReader(stray+"x,\n"), 4); err == nil || !strings.HasPrefix(err.Error(), fmt.Sprint("line ", 11*rows+5, ":")) {
		t.Errorf("got %v", err)
	}
}

func TestAFailedReadIsNotTheEnd(t *testing.T) {
	for _, format := range []Format{{}, {Column: "1"}} {
		r := io.MultiReader(strings.NewReader("a\nb\n"), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := read(format, r, 2); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%+v: got %v", format, err)
		}
	}
}

// FuzzRead checks that whatever is accepted as lines is exactly the lines.
func FuzzRead(f *testing.F) {
	f.Add([]byte("id\nabcdefghij~#\r\n \"b\" \n\n\xff,\x7f\r\r\n"))
	f.Add([]byte("n;id\n1;\"a\"\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if bytes.HasPrefix(text, []byte("\uFEFF")) || len(text) > 0 && text[0] >= 0xfe {
			t.Skip("may have a byte-order mark")
		}
		lines := string(text)
		if first, _, _ := strings.Cut(lines, "\n"); loneReturns(text) > strings.Count(lines, "\n") && (first == lines || loneReturns([]byte(first+"\n")) > 0) {
			lines = strings.ReplaceAll(lines, "\r", "\n")
		}
		for _, exact := range []bool{true, false} {
			var want []string
			for line := range strings.SplitSeq(lines, "\n") {
				if line = strings.TrimSuffix(line, "\r"); line != "" && (exact || strings.TrimSpace(line) != "") {
					want = append(want, line)
				}
			}
			got, err := read(Format{Exact: exact}, bytes.NewReader(text), 1)
			if (exact || err == nil && !strings.Contains(lines, `="`)) && !slices.Equal(got, want) {
				t.Fatalf("exact %v: got %q, %v; want %q", exact, got, err, want)
			}
		}
		for _, column := range []string{"id", "2"} {
			keys, _ := read(Format{Column: column}, bytes.NewReader(text), 1)
			for _, key := range keys {
				if !strings.Contains(strings.ReplaceAll(lines, `"`, ""), strings.ReplaceAll(key, `"`, "")) {
					t.Fatalf("column %s: %q is not in the file", column, key)
				}
			}
		}
	})
}
