package httpapi

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/doorlist-go/doorlist/internal/adapter/ratelimit"
	"github.com/doorlist-go/doorlist/internal/app/tables"
)

// TierHeader names the tier that answered a lookup.
const TierHeader = "Doorlist-Tier"

func (h *handler) row(w http.ResponseWriter, r *http.Request, table *tables.Table, key string) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(r.Context(), lookupTimeout)
	defer cancel()
	if wantsFresh(r) {
		freshen(ctx, table.Guard, key)
	}
	result := ratelimit.Lookup(ctx, h.Limiter, h.client(r), table.Guard, key)
	h.metrics.lookups[table][result.Tier].Observe(time.Since(start).Seconds())

	header := w.Header()
	header[TierHeader] = h.tierValues[result.Tier]
	if result.Err != nil {
		status, problem := classify(header, result.Err)
		writeJSON(w, status, problem)
		return
	}
	if result.Stale {
		header.Set("Doorlist-Stale", "true")
	}
	setJSONHeaders(header)
	if len(result.Value) > 2048 { // net/http measures a smaller body itself, and more cheaply
		header["Content-Length"] = []string{strconv.Itoa(len(result.Value))}
	}
	_, _ = w.Write(result.Value) // it fails only if the client has gone
}

// An Answer is the outcome for one key of a batch. A row follows it if its status is 200.
type Answer struct {
	Key    string `json:"key"`
	Status int    `json:"status"`
	Tier   string `json:"tier"`
	Stale  bool   `json:"stale,omitempty"`
	Problem
}

// batch answers 200 only if every key was found or is truly absent, so that a
// client that checks only the status never takes a failure for a missing row.
func (h *handler) batch(w http.ResponseWriter, r *http.Request, table *tables.Table) {
	keys, ok := queryKeys(w, r)
	if !ok {
		return
	}
	start := time.Now()
	ctx, cancel := context.WithTimeout(r.Context(), lookupTimeout)
	defer cancel()
	if wantsFresh(r) {
		freshen(ctx, table.Guard, keys...)
	}
	results := make([]tables.Result, len(keys))
	ratelimit.LookupMany(ctx, h.Limiter, h.client(r), table.Guard, keys, results)
	h.metrics.batches.WithLabelValues(table.Name).Observe(time.Since(start).Seconds())

	status, worst := http.StatusOK, Problem{}
	answers := make([]Answer, len(keys))
	for i, result := range results {
		a := &answers[i]
		*a = Answer{Key: keys[i], Status: http.StatusOK, Tier: result.Tier.String(), Stale: result.Stale}
		if result.Err != nil {
			a.Status, a.Problem = classify(w.Header(), result.Err)
		}
		if a.Status != http.StatusNotFound && a.Status > status {
			status, worst = a.Status, a.Problem
		}
	}
	setJSONHeaders(w.Header())
	w.WriteHeader(status)
	writeBatch(w, worst, answers, results)
}

// writeBatch writes each row straight from the cache, so that a request's
// memory does not grow with the size of its rows.
func writeBatch(w io.Writer, problem Problem, answers []Answer, results []tables.Result) {
	out := append(appendOpenObject(nil, problem), `"results":[`...)
	for i, answer := range answers {
		if i > 0 {
			out = append(out, ',')
		}
		if out = appendOpenObject(out, answer); answer.Status != http.StatusOK {
			out[len(out)-1] = '}'
			continue
		}
		out = append(out, `"row":`...)
		_, _ = w.Write(out) // it fails only if the client has gone
		_, _ = w.Write(results[i].Value)
		out = append(out[:0], '}')
	}
	_, _ = w.Write(append(out, "]}\n"...))
}

// appendOpenObject appends a JSON object that is ready for one more member.
func appendOpenObject[T Problem | Answer](dst []byte, object T) []byte {
	text, _ := json.Marshal(object) // strings and numbers cannot fail
	if dst = append(dst, text[:len(text)-1]...); len(text) > len("{}") {
		dst = append(dst, ',')
	}
	return dst
}

// queryKeys returns the keys in ?key=1&key=2. If it cannot, it has answered.
func queryKeys(w http.ResponseWriter, r *http.Request) ([]string, bool) {
	if n := strings.Count(r.URL.RawQuery, "&") + 1; n > MaxBatch {
		fail(w, http.StatusBadRequest, "too_many_keys", fmt.Sprintf("the request holds %d keys: send at most %d at a time", n, MaxBatch))
		return nil, false
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil || len(query) != 1 || len(query["key"]) == 0 {
		fail(w, http.StatusBadRequest, "bad_query", "give the keys, and nothing else, as ?key=1&key=2, each percent-encoded")
		return nil, false
	}
	return query["key"], true
}

func (h *handler) client(r *http.Request) netip.Addr {
	if h.Limiter == nil {
		return netip.Addr{}
	}
	return h.Proxies.Client(r)
}

func wantsFresh(r *http.Request) bool {
	for _, line := range r.Header["Cache-Control"] {
		for directive := range strings.SplitSeq(line, ",") {
			if strings.EqualFold(strings.TrimSpace(directive), "no-cache") {
				return true
			}
		}
	}
	return false
}

// freshen makes the next lookup of keys reflect every commit so far: through
// the feed if it can catch up, and otherwise by reading the database.
func freshen(ctx context.Context, guard *tables.Guard, keys ...string) {
	if guard.Sync(ctx) != nil && ctx.Err() == nil {
		guard.Invalidate(keys...)
	}
}
