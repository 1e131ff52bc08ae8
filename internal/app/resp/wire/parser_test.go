package wire

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// parseAll feeds input to a parser step bytes at a time.
func parseAll(input string, step int) (commands [][]string, err error) {
	var p Parser
	data := []byte(input)
	for start, end := 0, 0; end < len(data); {
		end = min(end+step, len(data))
		for {
			args, size, err := p.Parse(data[start:end])
			if err != nil {
				return commands, err
			}
			if size == 0 {
				break
			}
			if start += size; len(args) > 0 {
				commands = append(commands, slices.Clone(args))
			}
		}
	}
	return commands, nil
}

func encode(args ...string) string {
	var r Replies
	r.Texts(args...)
	return string(r.Bytes)
}

func TestParse(t *testing.T) {
	for input, want := range map[string][][]string{
		"*2\r\n$3\r\nGET\r\n$0\r\n\r\n":            {{"GET", ""}},
		"*1\r\n$4\r\n\r\n\x00\xff\r\nPING\n":       {{"\r\n\x00\xff"}, {"PING"}},
		"*0\r\n\r\n  \r\n GET \t a  b \r\n":        {{"GET", "a", "b"}},
		`ECHO "a b\x41\n\"" 'c\'\n' ""` + "\n":     {{"ECHO", "a bA\n\"", `c'\n`, ""}},
		"PING\r\n*2\r\n$1\r\na\r\n$5\r\nhal":       {{"PING"}},
		"*-1\r\n\vECHO \"a\"\f\r\nECHO HTTP/1.1\n": {{"ECHO", "a"}, {"ECHO", "HTTP/1.1"}},
		encode("ECHO", "HTTP/1.1"):                 {{"ECHO", "HTTP/1.1"}},
	} {
		for step := 1; step <= len(input); step++ {
			if got, err := parseAll(input, step); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%q in steps of %d: got %q, %v; want %q", input, step, got, err, want)
			}
		}
	}
}

func TestParseRefuses(t *testing.T) {
	longest := "$1048576\r\n" + strings.Repeat("x", MaxArg) + "\r\n"
	for _, tc := range []struct{ input, want string }{
		{"*x\r\n", "invalid multibulk length"},
		{"*-0\r\n", "invalid multibulk length"},
		{"*01\r\n", "invalid multibulk length"},
		{"*1\r\n$04\r\n", "invalid bulk length"},
		{"*99999999999999999999", "invalid multibulk length"},
		{fmt.Sprintf("*%d\r\n", MaxArgs+1), "arguments, and the limit"},
		{"*1\r\n:1\r\n", "expected '$'"},
		{"*1\r\n$-1\r\n", "invalid bulk length"},
		{"*1\r\n$\r\n", "invalid bulk length"},
		{fmt.Sprintf("*1\r\n$%d\r\n", MaxArg+1), "bytes, and the limit"},
		{"*1\r\n$1\r\nab\r\n", "longer than its stated length"},
		{"*70\r\n" + strings.Repeat(longest, 64), "a command is over the limit"},
		{strings.Repeat("x", MaxInline), "inline command is over the limit"},
		{"GET \"a\n", "unbalanced"},
		{"GET 'a'b\n", "unbalanced"},
	} {
		if _, err := parseAll(tc.input, 4096); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%.30q: got %v, want %q", tc.input, err, tc.want)
		}
	}
}

func TestHTTPYieldsNoCommand(t *testing.T) {
	for _, first := range []string{"GET /a HTTP/1.1", "POST /'\" HTTP/1.0", "FLUSHALL / HTTP/1.1", "PRI * HTTP/2.0", "hOst: x", "post /"} {
		if got, err := parseAll(first+"\r\n\r\nFLUSHALL\r\n", 1); len(got) > 0 || !errors.Is(err, ErrHTTP) {
			t.Errorf("%q: got %q, %v", first, got, err)
		}
	}
}

// The bytes that were checked are overwritten, so a parser that went back to
// them for each new byte would fail.
func TestIncompleteCommandIsNotRescanned(t *testing.T) {
	var p Parser
	input := []byte(encode("first", "second", "third"))
	if _, size, err := p.Parse(input[:len(input)-3]); size != 0 || err != nil {
		t.Fatal(size, err)
	}
	copy(input[1:], "?????????????")
	if _, size, err := p.Parse(input[:len(input)-2]); size != 0 || err != nil {
		t.Fatal(size, err)
	}
}

func TestErrorStaysOneLine(t *testing.T) {
	var r Replies
	r.Error("ERR 'é\r\n:0\x1b'")
	if got, want := string(r.Bytes), "-ERR 'é  :0 '\r\n"; got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(encode("BF.ADD", "k", "\r\n")+"PING 'a b' \"\\x00\"\r\n*1\r\n$", uint8(2))
	f.Add("*2\r\n$1\r\na\r\n$999999999\r\n", uint8(0))
	f.Fuzz(func(t *testing.T, input string, step uint8) {
		whole, wholeErr := parseAll(input, len(input))
		parts, partsErr := parseAll(input, int(step)+1)
		if !reflect.DeepEqual(whole, parts) || fmt.Sprint(wholeErr) != fmt.Sprint(partsErr) {
			t.Fatalf("at once: %q, %v; in parts: %q, %v", whole, wholeErr, parts, partsErr)
		}
		for _, args := range whole {
			if again, err := parseAll(encode(args...), 7); err != nil || !reflect.DeepEqual(again, [][]string{args}) {
				t.Fatalf("%q came back as %q, %v", args, again, err)
			}
		}
	})
}
