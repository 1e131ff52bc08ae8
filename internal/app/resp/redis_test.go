package resp

import (
	"bufio"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist/internal/app/access"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

// Each script runs on a new connection to both servers, whose replies must be the same bytes.
func TestRepliesAreThoseOfRedis(t *testing.T) {
	redis, err := testredis.StartRedis(t.Context(), testredis.Redis7)
	testserver.Require(t, err)
	defer redis.Close()
	ours := start(t, testConfig{})
	for _, script := range []string{
		"*-1\r\nPING; *0\r\nPING; ECHO HTTP/1.1; \vECHO \"a\"\f",
		"*01\r\n$4\r\nPING", "*1\r\n$04\r\nPING",
		"NOPE a b; pıng a; FLUSHALL ſYNC; ECHO; PING a b; READONLY",
		"MULTI; MULTI; PING; EXEC; EXEC; DISCARD",
		"MULTI; PING; EXEC x; PING; EXEC",
		"MULTI; CLIENT ID x; EXEC; MULTI; CONFIG GET; EXEC; MULTI; PING a b; EXEC",
		"CLIENT SETNAME a; MULTI; PING; RESET; CLIENT GETNAME; EXEC",
		"HELLO x; HELLO 03; HELLO 4; SELECT x; SELECT 00; SELECT 0; AUTH a b c",
		`CLIENT; CLIENT SETNAME; CLIENT SETNAME "a b"; CLIENT NO-EVICT x; CLIENT TRACKING off`,
		"MODULE LIST x; COMMAND COUNT x; COMMAND INFO nope; INFO keyspace; INFO nope",
		"SCAN 18446744073709551615; SCAN +0; SCAN 00; SCAN 0 COUNT x; SCAN 0 COUNT 0; SCAN 0 MATCH; KEYS *",
		"EXPIRE k x FOO; EXPIRE k x NX XX; EXPIRE k -0; EXPIRE k 9223372036854775; EXPIREAT k 9223372036854775; EXPIREAT k 9223372036854776",
		"PEXPIREAT k 9223372036854775807; PEXPIRE k 9223372036854775807; PEXPIRE k -9223372036854775808; RENAME k k",
	} {
		socket, err := net.Dial("tcp", redis.Admin.Options().Addr)
		must(t, err)
		must(t, socket.SetDeadline(time.Now().Add(patience)))
		theirs, c := &testClient{socket, t, bufio.NewReader(socket)}, ours.dial()
		for command := range strings.SplitSeq(script, "; ") {
			theirs.send(command + "\r\n")
			c.send(command + "\r\n")
			if got, want := c.read(), theirs.read(); got != want {
				t.Errorf("%q: got %q, want %q", command, got, want)
			}
		}
		socket.Close()
	}
}

// These replies have Redis's form, but need a filter, hold figures of doorlist's
// own, or are newer than the Redis that is at hand.
func TestRepliesHaveTheFormOfRedis(t *testing.T) {
	start(t, testConfig{}).dial().script(
		"BF.ADD k a => :1", "BF.ADD j a => :1", "BF.RESERVE x 1_0e-3 10 => -ERR bad error rate",
		"PEXPIREAT k 9223372036854775807 LT => :1", "EXPIRETIME k => :9223372036854776",
		"SCAN 00 MATCH k TYPE string TYPE MBbloom-- => *2 $1 0 *1 $1 k",
		"INFO keyspace => ... db0:keys=2,expires=1,avg_ttl=0",
		"MULTI => +OK", "CLIENT NOPE => -ERR unknown subcommand 'NOPE'...", "EXEC => -EXECABORT...",
		"NOPE => -ERR unknown command 'NOPE'", "SCAN -1 => -ERR invalid cursor",
		"CLIENT SETINFO a b => -ERR Unrecognized option 'a'", "CLIENT NO-TOUCH on => +OK",
		"CLIENT|ID x => -ERR unknown command...",
		"COMMAND INFO rename => *1 *10 $6 rename :3 *1 +write :1 :2 :1 *0 *0 *0 *0",
		"HELLO 3 => %7...",
		"COMMAND INFO ping mget => *2 *10 $4 ping :-1 ~0 :0 :0 :0 ~0 ~0 ~0 ~0 *10 $4 mget :-2 ~1 +readonly :1 :-1 :1 ...",
		"INFO cluster => =34 txt:# Cluster cluster_enabled:0", "CLIENT INFO => =... txt:id=...",
		"RESET => +RESET", "CLIENT GETNAME => $-1",
	)
	start(t, testConfig{Config: Config{Tokens: access.NewTokens("token", "")}}).dial().script(
		"HELLO 3 AUTH default token NOPE => -ERR Syntax error...", "PING => -NOAUTH...",
		"AUTH token => +OK", "RESET => +RESET", "PING => -NOAUTH...",
	)
}
