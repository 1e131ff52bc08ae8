package resp

import (
	"errors"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist/internal/adapter/ratelimit"
	"github.com/doorlist-go/doorlist/internal/app/tables"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
	"github.com/doorlist-go/doorlist/internal/testing/tablestest"
)

func TestSpringsKeysFindTheirRows(t *testing.T) {
	s := openShop(t)
	s.exec(t, "INSERT INTO users VALUES (':cy'), ('di'), (':di')")
	s.serve(t).script(
		`GET users::ann => $14 {"name":"ann"}`, `GET products::1 => $8 {"id":1}`,
		`GET users::cy => $14 {"name":":cy"}`, `GET users:::cy => $14 {"name":":cy"}`, `GET users::di => $14 {"name":":di"}`,
		"GET users::bob => $-1", "GET users:cy => $-1", "GET products::5000 => $-1",
		"MGET users::ann prodcts::1 => -UNAVAILABLE...",
		"EXISTS users::ann users::cy users::di users::bob => :3",
	)

	limiter, err := ratelimit.New(0.001, 1)
	must(t, err)
	c := start(t, testConfig{Config: Config{Tables: s.tables, Limiter: limiter}}).dial()
	for range 3 {
		c.script(`GET users::ann => $14 {"name":"ann"}`)
	}
}

func TestRowsThatFailHalfwayEndTheConnection(t *testing.T) {
	fake := faketable.Integers(2)
	fake.Put("1", strings.Repeat("x", 16<<20))
	registry, err := tables.NewRegistry(tablestest.Serve(t, "t", fake, tables.NewMeter()))
	must(t, err)
	c := start(t, testConfig{Config: Config{Tables: registry}, limit: func(l *limits) { l.unread, l.grace = roundBytes, patience }}).dial()
	c.send("MGET t:1 t:2\r\nPING\r\n")
	_, err = c.r.Peek(1) // the server now waits for the first row to be read
	must(t, err)
	fake.Loads.Fail(errors.New("the database is down"))
	if got := c.expectClosed(); !strings.HasSuffix(got, `x"}`) {
		t.Fatalf("the reply ends in %q", got[len(got)-40:])
	}
}
