package httpapi

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/tables"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
	"github.com/doorlist-go/doorlist/internal/testing/tablestest"
)

// A fixture serves "products", with the ids 1 to 100, and "a/b", with text keys.
type fixture struct {
	t               *testing.T
	products, words *faketable.Table
	config          Config
	handler         http.Handler
}

func newFixture(t *testing.T, config Config) *fixture {
	f := &fixture{t: t, products: faketable.Integers(100), words: faketable.New(doorlist.Table{Name: "words", Kind: doorlist.Text})}
	products, words := guard(t, "products", f.products), guard(t, "a/b", f.words)
	products.Aliases = []string{"p"}
	must(t, products.Guard.Ready(t.Context()))
	must(t, words.Guard.Ready(t.Context()))
	f.serve(config, products, words)
	return f
}

func (f *fixture) serve(config Config, served ...*tables.Served) {
	var err error
	if config.Tables, err = tables.NewRegistry(served...); err != nil {
		f.t.Fatal(err)
	}
	f.config, f.handler = config, newHandler(config)
}

func guard(t *testing.T, name string, table *faketable.Table) *tables.Served {
	return tablestest.Serve(t, name, table, tables.NewMeter())
}

type reply struct {
	t *testing.T
	*httptest.ResponseRecorder
}

// do sends a request with the given header names and values.
func (f *fixture) do(method, target string, headers ...string) reply {
	r := httptest.NewRequest(method, target, nil)
	r.Host = "127.0.0.1:8380"
	for i := 0; i < len(headers); i += 2 {
		switch name, value := headers[i], headers[i+1]; name {
		case "Host":
			r.Host = value
		case "Remote":
			r.RemoteAddr = value
		default:
			r.Header.Add(name, value)
		}
	}
	w := httptest.NewRecorder()
	f.handler.ServeHTTP(w, r)
	return reply{f.t, w}
}

func (f *fixture) get(target string, headers ...string) reply { return f.do("GET", target, headers...) }

// is checks the status and the error's code, which is empty for a success.
func (r reply) is(status int, code string) reply {
	r.t.Helper()
	var problem Problem
	_ = json.Unmarshal(r.Body.Bytes(), &problem)
	if r.Code != status || problem.Code != code {
		r.t.Errorf("got %d %.200s, want %d %q", r.Code, r.Body, status, code)
	}
	return r
}

func (r reply) has(header, want string) reply {
	r.t.Helper()
	if got := r.Header().Get(header); got != want {
		r.t.Errorf("%s is %q, want %q", header, got, want)
	}
	return r
}

func (r reply) isRow(value string) reply {
	r.t.Helper()
	if got := decode[map[string]string](r.is(http.StatusOK, ""))["v"]; got != value {
		r.t.Errorf("the row is %q, want %q", got, value)
	}
	return r
}

func decode[T any](r reply) (body T) {
	r.t.Helper()
	if err := json.Unmarshal(r.Body.Bytes(), &body); err != nil {
		r.t.Fatalf("%v in %s", err, r.Body)
	}
	return body
}
