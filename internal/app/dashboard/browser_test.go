package dashboard_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/demo"
	"github.com/doorlist-go/doorlist/internal/app/server"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serveShop serves the demo's tables until stop is called or the test ends.
func serveShop(t *testing.T, rows int64, edit func(*config.Config)) (s *server.Server, stop func()) {
	shop, err := demo.NewShop(t.Context(), rows)
	check(t, err)
	t.Cleanup(func() { shop.Close() })
	check(t, shop.Fill(t.Context(), func(int) {}))
	c := config.Default()
	c.HTTP, c.RESP = "127.0.0.1:0", "127.0.0.1:0"
	shop.Configure(&c)
	edit(&c)
	s, err = server.Listen(c, slog.New(slog.DiscardHandler))
	check(t, err)
	t.Cleanup(func() { s.Close() })
	check(t, s.Guard(t.Context()))

	ctx, cancel := context.WithCancel(t.Context())
	buttons := shop.NewButtons()
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := s.Serve(ctx, buttons); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); serving.Wait(); buttons.Close() }
	t.Cleanup(stop)
	return s, stop
}

type page struct {
	t   *testing.T
	ctx context.Context
}

func newPage(t *testing.T) page {
	chromium, err := testserver.Find("chromium")
	if err != nil {
		chromium, err = testserver.Find("google-chrome")
	}
	testserver.Require(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return page{t, ctx}
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	check(p.t, chromedp.Do(p.ctx, steps...))
}

func (p page) click(selector string) {
	p.t.Helper()
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

// enter types text into a field and submits its form.
func (p page) enter(selector, text string) {
	p.t.Helper()
	p.do(chromedp.WaitVisible(chromedp.CSS(selector)), chromedp.Evaluate[chromedp.Void](fmt.Sprintf("document.querySelector(%q).value = ''", selector)),
		chromedp.SendKeys(chromedp.CSS(selector), text+"\r"))
}

// holds waits until a JavaScript expression is true.
func (p page) holds(expression string) {
	p.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if p.is(expression) {
			return
		}
	}
	text, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string]("document.body.innerText"))
	p.t.Fatalf("%s stays false on this page:\n%.2000s", expression, text)
}

func (p page) is(expression string) bool {
	p.t.Helper()
	is, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
	check(p.t, err)
	return is
}

// showing is true while a visible element's text matches a regular expression.
func showing(selector, pattern string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && RegExp(%q).test(e.textContent))", selector, pattern)
}

func (p page) shows(selector, pattern string) {
	p.t.Helper()
	p.holds(showing(selector, pattern))
}

// choose picks a table from the header's list.
func (p page) choose(name string) {
	p.t.Helper()
	p.holds(fmt.Sprintf(`(picker.value = "#" + encodeURIComponent(%q), picker.dispatchEvent(new Event("change")))`, name))
	p.holds(fmt.Sprintf(`document.getElementById("name").textContent === %q`, name))
}

func TestDashboard(t *testing.T) {
	p := newPage(t)
	const markup = `<img src=x onerror="document.body.remove()">/..`
	t.Setenv("DOORLIST_TOKEN", "reader")
	t.Setenv("DOORLIST_ADMIN_TOKEN", "admin")
	s, stop := serveShop(t, 1000, func(c *config.Config) {
		c.Tables = append(c.Tables, config.TableSettings{Name: "coupons", ServeAs: markup})
	})
	p.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(s.URL()))

	p.holds(`document.activeElement.id === "token"`)
	p.click("#login-cancel")
	p.shows("#trouble", "needs a token")
	p.click("#sign-in")
	p.enter("#token", "wrong")
	p.shows("#login-reason", "refused")
	p.enter("#token", "reader")
	p.shows("#summary", "^3 tables: 3 live$")
	p.holds("!login.open")
	p.click(`#list a[href="#products"]`)
	p.shows("#state", "^live$")
	p.shows("#tiers .filter", "exact bitmap, 1K keys")

	p.enter("#key", "42")
	p.shows("#row", `^{"id":42,"name":"Product 42","price":[\d.]+}$`)
	p.shows("#tiers .database .answered", "ended here")
	p.shows("#verdict", `^"42" in products: 200 found. Answered by: Database`)
	p.shows("#tiers .local", "1 row(?!s)")
	p.shows("#saved-note", "too few lookups")
	p.enter("#key", "x")
	p.shows("#verdict", ": 400 invalid key")
	p.shows("#tiers .rules .answered", "ended here")

	p.click("#rebuild")
	p.shows("#login-title", "admin token")
	p.enter("#token", "mistyped")
	p.shows("#login-reason", "refused")
	p.click("#login-cancel")
	p.shows("#notice", "admin token")
	p.holds(`sessionStorage.getItem("token") === "reader"`)
	p.click("#rebuild")
	p.enter("#token", "admin")
	p.shows("#notice", "Rebuild started")
	p.click("#insert")
	p.shows("#row", `"id":1001`)
	p.click("#flood")
	p.shows("#tiers .filter b", `^[78]\d`)

	p.choose(markup)
	p.enter("#key", markup)
	p.shows("#verdict", ": 404 no such row")

	stop()
	p.shows("#trouble", "cannot be reached.*doorlist serve")
	p.shows("#state", "^unknown$")
}

func TestAnotherSiteReachesNothing(t *testing.T) {
	p := newPage(t)
	s, _ := serveShop(t, 1000, func(*config.Config) {})
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<body><script>
			const table = `+strconv.Quote(s.URL())+` + "/v1/tables/products";
			Promise.all([
				fetch(table + "/rows/1", {mode: "no-cors"}),
				fetch(table.replace("v1/tables", "demo") + "/insert", {mode: "no-cors", method: "POST"}),
			]).then(() => document.body.append("both were sent"));
		</script>`)
	}))
	defer other.Close()
	p.do(chromedp.Navigate(other.URL))
	p.shows("body", "both were sent$")

	guard := s.Tables().Find("products").Guard
	if stats := guard.Stats(); stats.Answers != [len(stats.Answers)]uint64{} {
		t.Errorf("the page looked up a row: %v", stats.Answers)
	}
	if row, err := guard.Get(t.Context(), "1001"); err == nil {
		t.Errorf("the page inserted %s", row)
	}
}
