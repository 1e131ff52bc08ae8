package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

// codeBlocks returns the code of a page, without its comments.
func codeBlocks(t *testing.T, page string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "..", page))
	if err != nil {
		t.Fatal(err)
	}
	comment := regexp.MustCompile(`(?m) +(#|//) .*$`)
	for _, match := range regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, comment.ReplaceAllString(match[1], ""))
	}
	return blocks
}

func TestBothREADMEsHaveTheSameCode(t *testing.T) {
	if english, chinese := codeBlocks(t, "README.md"), codeBlocks(t, "README.zh-CN.md"); !slices.Equal(english, chinese) {
		t.Errorf("README.md has\n%s\nand README.zh-CN.md has\n%s", english, chinese)
	}
}

// TestREADME follows the README with only its addresses changed. Its first
// block is left out: demo.txtar runs the demo, and "make test" runs this.
func TestREADME(t *testing.T) {
	t.Parallel()
	blocks := codeBlocks(t, "README.md")
	program, grants, serve, ask := blocks[1], blocks[2], blocks[3], blocks[4]
	for _, tool := range []string{"curl", "redis-cli"} {
		_, err := testserver.Find(tool)
		testserver.Require(t, err)
	}
	db, err := testserver.StartMySQL(t.Context(), testserver.MariaDB)
	testserver.Require(t, err)
	t.Cleanup(func() { db.Close() })
	cache, err := testredis.StartRedis(t.Context(), testredis.Redis7)
	testserver.Require(t, err)
	t.Cleanup(func() { cache.Close() })
	_, err = db.Admin.ExecContext(t.Context(), `DROP USER doorlist; CREATE DATABASE shop;
		CREATE TABLE shop.products (id BIGINT PRIMARY KEY, name TEXT, price DECIMAL(8,2));
		INSERT INTO shop.products VALUES (42, 'Lamp', 19.90);`+grants)
	testserver.Require(t, err)

	dir := t.TempDir()
	main := filepath.Join(dir, "main.go")
	testserver.Require(t, os.WriteFile(main, []byte(program), 0o600))
	run := exec.CommandContext(t.Context(), "go", "run", main)
	run.Env = append(os.Environ(), "DOORLIST_DB=mysql://doorlist:secret@"+db.Addr()+"/shop")
	if out, err := run.CombinedOutput(); err != nil || !strings.Contains(string(out), "{Lamp 19.9} <nil>") {
		t.Errorf("the Go program printed %s, %v", out, err)
	}

	local := strings.NewReplacer("3306", strconv.Itoa(db.Port), "6379", strconv.Itoa(cache.Port),
		"127.0.0.1:8380", "$DOORLIST_HTTP", "-p 6380", "-u redis://$DOORLIST_RESP", "doorlist serve", "exec doorlist serve")
	script := filepath.Join(dir, "readme.txtar")
	testserver.Require(t, os.WriteFile(script, fmt.Appendf(nil, `exec sh -e serve.sh &
await /readyz 200
exec sh -e ask.sh
stdout -count=2 '\{"id":42,"name":"Lamp","price":19.90\}'
stdout '^0$'
kill -INT
wait
-- serve.sh --
%s-- ask.sh --
%s`, local.Replace(serve), local.Replace(ask)), 0o600))
	params := scriptParams()
	params.Files = []string{script}
	testscript.Run(t, params)
}
