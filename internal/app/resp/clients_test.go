package resp

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/internal/app/access"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

func TestHandshakes(t *testing.T) {
	c := start(t, testConfig{Config: Config{Version: "v1.2.3"}}).dial()
	c.script(
		"HELLO 4 => -NOPROTO...", "HELLO => *14 $6 server $8 doorlist...proto :2...name $2 bf...",
		"AUTH left-over-from-redis => +OK", "SELECT 0 => +OK", "SELECT 1 => -ERR DB index is out of range...",
		"CLIENT GETNAME => $-1", "CLIENT SETNAME 'a b' => -ERR Client names...", "CLIENT SETNAME app => +OK", "CLIENT GETNAME => $3 app",
		"CLIENT ID => :1", "CLIENT INFO => ...name=app...", "CLIENT SETINFO LIB-NAME x => +OK",
		"CLIENT TRACKING ON => -ERR doorlist sends no invalidations...", "CLIENT MAINT_NOTIFICATIONS ON => -ERR unknown subcommand...",
		"CLUSTER SLOTS => -ERR ...cluster...", "CONFIG GET APPEND*C => *2 $11 appendfsync $6 always", "CONFIG SET a b => -ERR...",
		"INFO => ...server_name:doorlist doorlist_version:v1.2.3...loading:0...module:name=bf,...",
		"MODULE LIST => *1 *8 $4 name $2 bf...",
		"COMMAND INFO BF.ADD set => *2 *10 $6 bf.add :3 *1 +write :1 :1 :1 *0 *0 *0 *0 $-1",
		"QUIT => +OK",
	)
	c.expectClosed()
}

func TestGoRedisOverTLS(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	defer certified.Close()
	s := start(t, testConfig{
		Config: Config{Tables: openShop(t).tables, Tokens: access.NewTokens("", "token")},
		tls:    &tls.Config{Certificates: certified.TLS.Certificates},
	})
	trust := certified.Client().Transport.(*http.Transport).TLSClientConfig

	for _, protocol := range []int{2, 3} {
		client := redis.NewClient(&redis.Options{Addr: s.addr, Password: "token", Protocol: protocol, TLSConfig: trust, ReadTimeout: patience})
		defer client.Close()
		ctx, pipe := t.Context(), client.TxPipeline()
		pipe.FlushAll(ctx)
		pipe.BFReserveExpansion(ctx, "k", 1e-9, 1000, 4)
		pipe.BFMAdd(ctx, "k", "a", 1)
		found, info, rows := pipe.BFMExists(ctx, "k", 1, 2), pipe.BFInfo(ctx, "k"), pipe.MGet(ctx, "products:1", "products:0")
		_, err := pipe.Exec(ctx)
		must(t, err)
		if !slices.Equal(found.Val(), []bool{true, false}) || info.Val().ItemsInserted != 2 || info.Val().ExpansionRate != 4 ||
			!slices.Equal(rows.Val(), []any{`{"id":1}`, nil}) {
			t.Errorf("RESP%d: %v; %v; %v", protocol, found, info, rows)
		}
		if commands, err := client.Command(ctx).Result(); err != nil || commands["bf.add"].Arity != 3 {
			t.Errorf("RESP%d: COMMAND: %v", protocol, err)
		}
	}
}

func TestRedisCLI(t *testing.T) {
	program, err := testserver.Find("redis-cli")
	testserver.Require(t, err)
	_, port, _ := net.SplitHostPort(start(t, testConfig{Config: Config{Tables: openShop(t).tables}}).addr)
	for _, tc := range []struct{ flags, input, want string }{
		{"--pipe", "BF.RESERVE k 1e-9 10\r\nBF.ADD k a\r\n", "errors: 0, replies: 2"},
		{"-3 --no-raw", "BF.MEXISTS k a b\nGET products:0\n", "1) (true)\n2) (false)\n(nil)\n"},
		{"GET products:7", "", `{"id":7}`},
		{"--scan", "", "k\n"},
	} {
		cli := exec.CommandContext(t.Context(), program, append([]string{"-h", "127.0.0.1", "-p", port}, strings.Fields(tc.flags)...)...)
		cli.Stdin = strings.NewReader(tc.input)
		if out, err := cli.CombinedOutput(); err != nil || !strings.Contains(string(out), tc.want) {
			t.Errorf("redis-cli %s: %v: %q", tc.flags, err, out)
		}
	}
}
