package httpapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/doorlist-go/doorlist/internal/app/tables"
)

// An Answer is the outcome for one key of a batch. A row follows it if its status is 200.
type Answer struct {
	Key    string `json:"key"`
	Status int    `json:"status"`
	Tier   string `json:"tier"`
	Stale  bool   `json:"stale,omitempty"`
	Problem
}

func answerOf(h http.Header, key string, result *tables.Result) Answer {
	a := Answer{Key: key, Status: http.StatusOK, Tier: result.Tier.String(), Stale: result.Stale}
	if result.Err != nil {
		a.Status, a.Problem = classify(h, result.Err)
	}
	return a
}

func (a Answer) failed() bool { return a.Status != http.StatusOK && a.Status != http.StatusNotFound }

// batch answers 200 only if every key was found or is truly absent, so that a
// client that checks only the status never takes a failure for a missing row.
func (h *handler) batch(w http.ResponseWriter, r *http.Request, table *tables.Served) {
	keys, ok := queryKeys(w, r)
	if !ok {
		return
	}
	start, b := time.Now(), h.newBatch(r, table, keys...)
	defer h.recycle(b)
	find(r, b, start)
	h.metrics.batches.WithLabelValues(table.Name).Observe(time.Since(start).Seconds())

	worst := Answer{Status: http.StatusOK}
	for i, key := range keys {
		if a := answerOf(w.Header(), key, &b.Results[i]); a.failed() && a.Status > worst.Status {
			worst = a
		}
	}
	setJSONHeaders(w.Header())
	w.WriteHeader(worst.Status)
	if r.Method != http.MethodHead {
		writeBatch(r.Context(), w, worst, b)
	}
}

// find learns the outcome for each key and, unless r is a HEAD, loads the first rows.
func find(r *http.Request, b *tables.Batch, start time.Time) {
	ctx := &lazyDeadline{parent: r.Context(), at: start.Add(lookupTimeout)}
	defer ctx.stop()
	if wantsFresh(r) {
		freshen(ctx, b.Table.Guard, b.Keys...)
	}
	if r.Method == http.MethodHead {
		b.Exist(ctx)
		return
	}
	b.Find(ctx)
	if first := slices.IndexFunc(b.Results, func(r tables.Result) bool { return r.Err == nil }); first >= 0 {
		b.Row(ctx, first)
	}
}

// writeBatch writes each row as it is loaded, with no copy.
func writeBatch(ctx context.Context, w http.ResponseWriter, worst Answer, b *tables.Batch) {
	out := append(appendOpenObject(nil, worst.Problem), `"results":[`...)
	for i, key := range b.Keys {
		if i > 0 {
			out = append(out, ',')
		}
		result := b.Row(ctx, i)
		answer := answerOf(w.Header(), key, result)
		if answer.failed() && !worst.failed() {
			panic(http.ErrAbortHandler) // the 200 has been sent, and only a broken answer takes it back
		}
		if out = appendOpenObject(out, answer); answer.Status != http.StatusOK {
			out[len(out)-1] = '}'
			continue
		}
		if _, err := w.Write(append(out, `"row":`...)); err != nil || writeRow(w, result.Value) != nil {
			return
		}
		out = append(out[:0], '}')
	}
	_, _ = w.Write(append(out, "]}\n"...)) // it fails only if the client has gone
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
