package resp

import (
	"strings"
	"syscall"
	"testing"
)

// A limit on file size fails writes as a full disk does. It holds for the whole
// process, so this test is not parallel, and the limit is above any file of
// "go test" itself. The log is already past it, and a snapshot would be.
func TestFullDisk(t *testing.T) {
	const limit = 1 << 20
	c := start(t, testConfig{}).dial()
	c.script("BF.RESERVE k 0.01 2000000 => +OK", "BF.ADD k saved => :1")
	c.send(encode("BF.ADD", "k", strings.Repeat("x", limit)))
	c.expect("a long item", ":1")

	free := limitFileSize(t, limit)
	c.script(
		"BF.EXISTS k saved => :1",
		"MULTI => +OK", "BF.MADD k a b => +QUEUED", "DEL k => +QUEUED", "BF.EXISTS k saved => +QUEUED", "PING => +QUEUED",
		"EXEC => *4 -MISCONF filters cannot be saved... -MISCONF... -MISCONF... +PONG",
	)
	c.script("BF.ADD k a => -MISCONF...", "BF.EXISTS k saved => :1", "INFO persistence => ...aof_last_write_status:err")

	free()
	eventually(t, "writes resume", func() bool { c.send("BF.ADD k later\r\n"); return c.read() == ":1\r\n" })
}

func limitFileSize(t *testing.T, limit uint64) (free func()) {
	var unlimited syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	free = func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &unlimited)) }
	t.Cleanup(free)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: unlimited.Max}))
	return free
}
