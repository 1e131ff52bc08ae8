package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/access"
	"github.com/doorlist-go/doorlist/internal/app/dashboard"
	"github.com/doorlist-go/doorlist/internal/app/tables"
)

type handler struct {
	Config
	mux      *http.ServeMux
	metrics  *metrics
	wasReady atomic.Bool
	batches  sync.Pool // of *tables.Batch

	tierValues [doorlist.Tiers][]string // of TierHeader, made once
}

func newHandler(config Config) *handler {
	h := &handler{Config: config, mux: http.NewServeMux(), metrics: newMetrics(config)}
	h.batches.New = func() any { return new(tables.Batch) }
	for tier := range h.tierValues {
		h.tierValues[tier] = []string{doorlist.Tier(tier).String()}
	}

	h.mux.HandleFunc("GET /healthz", alive)
	h.mux.HandleFunc("GET /readyz", h.ready)
	page := dashboard.Handler() // it holds no data, and asks for the token itself
	h.mux.Handle("GET /{$}", page)
	h.mux.Handle("GET /assets/{file}", page)

	h.route("GET", "/metrics", access.Reader, h.metrics.page.ServeHTTP)
	h.route("GET", "/v1/tables", access.Reader, h.list)
	h.route("GET", "/v1/tables/{table}", access.Reader, h.withTable(h.status))
	h.route("GET", "/v1/tables/{table}/rows", access.Reader, h.withTable(h.batch))
	h.route("POST", "/v1/tables/{table}/rebuild", access.Admin, h.withTable(rebuild))
	h.route("POST", "/v1/tables/{table}/invalidate", access.Admin, h.withTable(invalidate))
	if config.Demo != nil {
		h.route("POST", "/demo/{table}/flood", access.Admin, h.withTable(h.flood))
		h.route("POST", "/demo/{table}/insert", access.Admin, h.withTable(h.insert))
	}
	h.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		fail(w, http.StatusNotFound, "unknown_route", "no such route: rows are at /v1/tables/TABLE/rows/KEY")
	})
	return h
}

// ServeHTTP routes the lookup of a key by itself, because a [http.ServeMux]
// would redirect keys such as "a//b" and "..", to another key.
func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, ok := splitKeyPath(r.URL)
	if !ok {
		h.mux.ServeHTTP(w, r)
		return
	}
	if !allowMethod(w, r, http.MethodGet) || !h.admit(w, r, access.Reader) {
		return
	}
	table := h.find(w, path.unescape(path.table))
	if table == nil {
		return
	}
	switch key, err := path.key(table.KeyParts()); {
	case errors.Is(err, errUnstarted) && path.route == existsRoute:
		writeMayExist(w)
	case errors.Is(err, errUnstarted):
		failLookup(w, errors.New(cmp.Or(table.Guard.Stats().Reason, err.Error())))
	case err != nil:
		failLookup(w, err)
	case path.route == existsRoute:
		h.exists(w, r, table, key)
	default:
		h.row(w, r, table, key)
	}
}

func (h *handler) route(method, path string, role access.Role, serve http.HandlerFunc) {
	h.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		if allowMethod(w, r, method) && h.admit(w, r, role) {
			serve(w, r)
		}
	})
}

func allowMethod(w http.ResponseWriter, r *http.Request, method string) bool {
	if r.Method == method || r.Method == http.MethodHead && method == http.MethodGet {
		return true
	}
	w.Header().Set("Allow", method)
	fail(w, http.StatusMethodNotAllowed, "wrong_method", "this route takes "+method)
	return false
}

func (h *handler) withTable(serve func(http.ResponseWriter, *http.Request, *tables.Served)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if table := h.find(w, r.PathValue("table")); table != nil {
			serve(w, r, table)
		}
	}
}

// find returns the table with the given name. If there is none, it has answered.
func (h *handler) find(w http.ResponseWriter, name string) *tables.Served {
	table := h.Tables.Find(name)
	if table == nil {
		fail(w, http.StatusNotFound, "unknown_table", fmt.Sprintf("no table %.100q is served: /v1/tables lists those that are", name))
	}
	return table
}
