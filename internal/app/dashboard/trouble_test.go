package dashboard_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/dashboard"
	"github.com/doorlist-go/doorlist/internal/app/httpapi"
)

const setupReason = `the triggers are missing: run "doorlist setup"`

// A stagedServer serves the page 200 tables, in states that a real server is
// slow to reach. Table t150 is open and t160 has an alert. At each poll, t0 has
// had 100 more lookups that cost a barrier each, and t1 100 from its cache.
type stagedServer struct {
	url  string
	slow chan struct{} // lets a lookup of the key "slow" end

	mu    sync.Mutex
	polls uint64
	fault http.HandlerFunc // answers polls, if set
}

func newStagedServer(t *testing.T) *stagedServer {
	s := &stagedServer{slow: make(chan struct{})}
	mux := http.NewServeMux()
	mux.Handle("/", dashboard.Handler())
	mux.HandleFunc("/v1/tables", s.list)
	mux.HandleFunc("/v1/tables/{table}", func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(stagedStatus(r.PathValue("table"), 0))
	})
	mux.HandleFunc("/v1/tables/{table}/rebuild", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	mux.HandleFunc("/v1/tables/{table}/rows", func(w http.ResponseWriter, r *http.Request) {
		key := r.FormValue("key")
		if key == "slow" {
			select {
			case <-s.slow:
			case <-r.Context().Done():
			}
		}
		fmt.Fprintf(w, `{"results":[{"status":200,"tier":"database","row":{"id":%q}}]}`, key)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	s.url = server.URL
	return s
}

func stagedStatus(name string, polls uint64) httpapi.Status {
	status := httpapi.Status{Name: name, State: "live", Alerts: []doorlist.AlertKind{}, Answers: map[string]uint64{}, SweepAgeSeconds: 42}
	for tier := range doorlist.Tier(doorlist.Tiers) {
		status.Answers[tier.String()] = 0
	}
	status.Filter = httpapi.FilterStatus{Kind: "bloom", TargetRate: 0.001}
	status.Database.Barriers = 100 * polls
	switch name {
	case "t0":
		status.Answers["filter"] = 100 * polls
	case "t1":
		status.Answers["local"] = 100 * polls
	case "t4":
		status.Fleet = httpapi.FleetStatus{Role: "member", ID: "web-7", Reader: "web-2", Readers: 2, Size: 20}
	case "t150":
		status.State, status.Reason = "open", setupReason
	case "t160":
		status.Alerts = append(status.Alerts, doorlist.AlertOverloaded)
	}
	return status
}

func (s *stagedServer) list(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.polls++
	polls, fault := s.polls, s.fault
	s.mu.Unlock()
	if fault != nil {
		fault(w, r)
		return
	}
	tables := make([]httpapi.Status, 200)
	for i := range tables {
		tables[i] = stagedStatus(fmt.Sprint("t", i), polls)
	}
	_ = json.NewEncoder(w).Encode(map[string][]httpapi.Status{"tables": tables})
}

func (s *stagedServer) fail(fault http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// awaitPolls waits until the page has had time to show another poll.
func (p page) awaitPolls() {
	p.t.Helper()
	const polls = `performance.getEntriesByName(new URL("v1/tables", location).href).length`
	p.holds("(performance.clearResourceTimings(), true)")
	p.holds(polls + " >= 2")
}

func TestOnAPhoneWithManyTables(t *testing.T) {
	s, browser := newStagedServer(t), newPage(t)
	browser.do(chromedp.EmulateViewport(360, 740), chromedp.Navigate(s.url))
	run := func(name string, test func(p page)) {
		t.Run(name, func(t *testing.T) { test(page{t, browser.ctx}) })
	}
	const fits = `document.documentElement.scrollWidth <= innerWidth && document.querySelector("header").offsetHeight < 70`

	run("the overview puts trouble first", func(p page) {
		p.shows("#summary", "^200 tables: 1 open, 199 live$")
		p.shows("#all", "2 in trouble")
		p.shows("#list li:nth-child(1)", "^t150open.*doorlist setup")
		p.shows("#list li:nth-child(2)", "^t160live.*being shed")
		p.holds(fits)
		p.enter("#search", "T19")
		p.holds("list.children.length === 11")
	})

	run("the share saved agrees with the queries", func(p page) {
		p.choose("t0")
		p.shows("#saved", "^0%$")
		p.shows("#saved-note", `^(\d+) lookups cost \1 queries$`)
		p.choose("t1")
		p.shows("#saved", "^100%$")
		p.shows("#queries", "^0/s$")
		p.shows("#sweep", "^42 s ago$")
	})

	run("a member of a fleet", func(p page) {
		p.holds("fleet.hidden")
		p.choose("t4")
		p.shows("#fleet", `^web-7 is a member in a fleet of 20, with 2 readers\. Its reader is web-2\.$`)
	})

	run("labels can be read", func(p page) {
		p.holds(fits)
		p.holds(`Math.min(...[...document.querySelectorAll(".chart text")].map(e => e.getBoundingClientRect().height), 99) % 99 >= 12`)
	})

	run("an open guard", func(p page) {
		p.choose("t150")
		p.shows("#picker", `t150 \(open\)`)
		p.enter("#key", "7")
		p.shows("#verdict", "guard is open, so its filter was bypassed")
		p.shows("#tiers .filter .step", "bypassed")
		p.click("#rebuild")
		p.shows("#notice", "No filter serves")
		p.holds(`(window.selected = reason.firstChild, true)`)
		p.holds(`notice.textContent === ""`)
		p.holds("selected.isConnected") // or a selection in it would be gone
	})

	run("a late trace lands nowhere", func(p page) {
		p.choose("t2")
		p.enter("#key", "first")
		p.shows("#row", "first")
		p.enter("#key", "slow")
		p.shows("#verdict", `^"slow" in t2: waiting`)
		p.holds(`row.hidden && !document.querySelector(".answered")`)
		p.enter("#key", "second")
		p.shows("#row", "second")
		s.slow <- struct{}{}
		p.awaitPolls()
		p.shows("#row", "second")

		p.enter("#key", "slow")
		p.choose("t3")
		s.slow <- struct{}{}
		p.awaitPolls()
		p.holds("row.hidden && verdict.hidden")
	})

	run("a proxy's error", func(p page) {
		s.fail(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
		})
		p.shows("#trouble-cause", "such as a proxy, answered with status 502.*doorlist serve")
		p.shows("#state", "^unknown$")
		s.fail(nil)
		p.shows("#state", "^live$")
		p.holds("trouble.hidden")
	})

	run("a server that hangs", func(p page) {
		s.fail(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		p.shows("#trouble-cause", "is not answering") // which it says only until the poll times out
		p.shows("#trouble-age", `are \d s old`)
		p.shows("#state", "^unknown$")
		p.click("#all")
		p.shows("#summary", "state unknown")
		p.holds("!" + showing(".pill", "live"))
	})
}
