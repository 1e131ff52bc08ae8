package resp

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/doorlist-go/doorlist/internal/app/filterstore"
)

// latin1 is bytes that JSON spells one character a byte.
type latin1 string

func (l *latin1) UnmarshalText(text []byte) error {
	var raw []byte
	for _, char := range string(text) {
		raw = append(raw, byte(char))
	}
	*l = latin1(raw)
	return nil
}

// The cases are replies recorded from RedisBloom 8.8.
func TestRedisBloomCases(t *testing.T) {
	file, err := os.ReadFile("testdata/bf-cases.jsonl")
	must(t, err)
	numbers := regexp.MustCompile(`:\d+`)
	for _, protocol := range []string{"2", "3"} {
		c := start(t, testConfig{}).dial()
		c.script("HELLO " + protocol + " => ...proto :" + protocol + "...")
		for line := range bytes.Lines(file) {
			var scenario struct {
				Name  string
				Steps []struct {
					Cmd          []latin1
					Resp2, Resp3 latin1
					Loose        bool
				}
			}
			must(t, json.Unmarshal(line, &scenario))
			c.script("FLUSHALL => +OK")
			for _, step := range scenario.Steps {
				var args []string
				for _, arg := range step.Cmd {
					args = append(args, string(arg))
				}
				c.send(encode(args...))
				got, want := c.read(), string(map[string]latin1{"2": step.Resp2, "3": step.Resp3}[protocol])
				if step.Loose {
					got, want = numbers.ReplaceAllString(got, ":n"), numbers.ReplaceAllString(want, ":n")
				}
				if got != want {
					t.Errorf("RESP%s %s: %q: got %q, want %q", protocol, scenario.Name, args, got, want)
				}
			}
		}
	}
}

func TestDifferencesFromRedisBloom(t *testing.T) {
	start(t, testConfig{}).dial().script(
		"BF.RESERVE k 0.01 100 4 => +OK",
		"bF.iNfO k EXPANSION => *1 :4",
		"BF.RESERVE j 0.01 100 EXPAND 4 => -ERR unknown option 'EXPAND'...",
		"BF.INSERT j CAP 10 ITEMS a => -Unknown argument received",
		"SET a b => -ERR unknown command 'SET'...",
		"GET k => -WRONGTYPE...",
		"GET a => -UNAVAILABLE 'a' names no row...",
		"BF.ADD "+strings.Repeat("n", filterstore.MaxName+1)+" a => -ERR the name is 1025 bytes...",
		"DBSIZE => :1",
	)
}

func TestPipelineKeepsItsOrder(t *testing.T) {
	start(t, testConfig{}).dial().script(
		"BF.RESERVE k 1e-9 10 => +OK", "BF.RESERVE j 1e-9 10 => +OK",
		"BF.EXISTS k a => :0", "BF.ADD k a => :1", "BF.EXISTS k a => :1", "BF.EXISTS j a => :0",
		"BF.MEXISTS k a b => *2 :1 :0", "HELLO 3 => %7...", "BF.EXISTS j b => #f", "BF.EXISTS k a => #t",
		"DEL k => :1", "BF.EXISTS k a => #f",
	)
}

func TestHugeFilterIsRefusedWithoutAllocating(t *testing.T) {
	c := start(t, testConfig{}).dial()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c.script(
		"BF.RESERVE k 1e-12 1000000000 => -OOM not enough filter memory...",
		"BF.INSERT k ERROR 1e-300 CAPACITY 1073741824 ITEMS a => -OOM...",
		"EXISTS k => :0",
	)
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 32<<20 {
		t.Fatalf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestKeyspace(t *testing.T) {
	start(t, testConfig{}).dial().script(
		"BF.ADD a/1 x => :1", "BF.ADD b x => :1",
		"RENAMENX a/1 b => :0", "RENAMENX a/1 a/2 => :1", "RENAMENX nope c => -ERR no such key",
		"KEYS a* => *1 $3 a/2",
		"SCAN 0 MATCH [^a] COUNT 1 TYPE MBbloom-- => *2 $1 0 *1 $1 b",
		"SCAN 0 TYPE string => *2 $1 0 *0",
		"SCAN 0 COUNT => -ERR syntax error", "SCAN x => -ERR invalid cursor",

		"EXPIREAT b 4000000000 XX => :0", "EXPIREAT b 4000000000 GT => :0", "EXPIREAT b 4000000000 NX => :1",
		"EXPIREAT b 4000000001 NX => :0", "EXPIREAT b 4000000001 LT => :0", "PEXPIREAT b 4000000001000 GT => :1",
		"EXPIRETIME b => :4000000001", "PEXPIRETIME b => :4000000001000",
		"EXPIRE b 9223372036854775807 => -ERR invalid expire time in 'expire' command",
		"EXPIRE b 1 NX GT => -ERR NX and...", "EXPIRE b soon => -ERR value is not an integer...",
		"PEXPIREAT b 0 => :1", "TTL b => :-2",
		"FLUSHALL LATER => -ERR syntax error", "DBSIZE => :1",
	)
}

func TestExpiredFilterIsGone(t *testing.T) {
	c := start(t, testConfig{}).dial()
	c.script("BF.ADD k old => :1", "PEXPIRE k 1 => :1")
	eventually(t, "k expires", func() bool { c.send("EXISTS k\r\n"); return c.read() == ":0\r\n" })
	c.script("DBSIZE => :0", "KEYS * => *0", "BF.ADD k new => :1", "BF.CARD k => :1", "TTL k => :-1")
}

func TestMatchGlob(t *testing.T) {
	for _, tc := range []struct {
		pattern, name string
		want          bool
	}{
		{"*", "", true}, {"", "a", false}, {"a*b*c", "aXbXbc", true}, {"a*b", "abc", false},
		{"h?llo", "hllo", false}, {"[a-c]x", "bx", true}, {"[c-a]", "b", true}, {"[^a]", "a", false},
		{`\*`, "*", true}, {`\*`, "a", false}, {`[\]]`, "]", true}, {"[a", "a", true}, {`a\`, `a\`, true},
		{strings.Repeat("a*", 200) + "b", strings.Repeat("a", 1000), false},
	} {
		if matchGlob(tc.pattern, tc.name) != tc.want {
			t.Errorf("%q against %q: want %v", tc.pattern, tc.name, tc.want)
		}
	}
}

// A filter that is replaced inside MULTI is never seen empty or missing.
func TestTransactionIsAtomic(t *testing.T) {
	s := start(t, testConfig{})
	writer, reader := s.dial(), s.dial()
	writer.script("BF.ADD k a => :1")
	var writing sync.WaitGroup
	defer writing.Wait()
	done := make(chan struct{})
	writing.Go(func() {
		defer close(done)
		for range 50 {
			writer.script("MULTI => +OK", "EXISTS k => +QUEUED", "DEL k => +QUEUED", "BF.ADD k a => +QUEUED", "EXEC => *3 :1 :1 :1")
		}
	})
	for {
		select {
		case <-done:
			return
		default:
			reader.script("BF.EXISTS k a => :1")
		}
	}
}

func TestFiltersSurviveRestart(t *testing.T) {
	config := testConfig{Config: Config{Filters: filterstore.Config{Dir: t.TempDir()}}}
	s := start(t, config)
	idle := s.dial()
	idle.script("BF.MADD k a b => *2 :1 :1", "RENAME k j => +OK", "EXPIREAT j 4000000000 => :1")
	must(t, s.Shutdown(t.Context()))
	idle.expectClosed()
	start(t, config).dial().script("BF.MEXISTS j a b => *2 :1 :1", "EXPIRETIME j => :4000000000", "DBSIZE => :1")
}

// FuzzCommands checks that whatever its arguments, a command has exactly one reply.
func FuzzCommands(f *testing.F) {
	f.Add("BF.INSERT k CAPACITY 1 NONSCALING ITEMS a b c\nEXPIRE k 10 GT\nSCAN 0 MATCH [k")
	f.Add("MULTI\nBF.RESERVE k 0.1 2 1\nHELLO 3 SETNAME a\nBF.INFO k size\nEXEC\nCOMMAND INFO get x\nCONFIG GET *")
	s := start(f, testConfig{Config: Config{Filters: filterstore.Config{MaxMemory: 1 << 20, SyncEverySecond: true}}})
	f.Fuzz(func(t *testing.T, script string) {
		c := (&testServer{s.Server, t, s.addr}).dial()
		for line := range strings.Lines(script) {
			if args := strings.Fields(line); len(args) > 0 && !is(args[0], "QUIT") {
				c.send(encode(args...))
				c.read()
			}
		}
		c.script("DISCARD => ...", "ECHO end => $3 end")
	})
}
