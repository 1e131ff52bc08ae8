package httpapi

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/tables"
)

// TierHeader names the tier that answered a lookup.
const TierHeader = "Doorlist-Tier"

func (h *handler) row(w http.ResponseWriter, r *http.Request, table *tables.Served, key string) {
	start, b := time.Now(), h.newBatch(r, table, key)
	defer h.recycle(b)
	find(r, b, start)
	result := &b.Results[0]
	h.metrics.lookups[table][result.Tier].Observe(time.Since(start).Seconds())

	header := w.Header()
	header[TierHeader] = h.tierValues[result.Tier]
	if result.Err != nil {
		failLookup(w, result.Err)
		return
	}
	if result.Stale {
		header.Set("Doorlist-Stale", "true")
	}
	setJSONHeaders(header)
	if len(result.Value) > 2048 { // net/http measures a smaller body itself, and more cheaply
		header["Content-Length"] = []string{strconv.Itoa(len(result.Value))}
	}
	_ = writeRow(w, result.Value) // it fails only if the client has gone
}

// writeRow gives up on a client that stops reading a wide row, for whose room
// others may be waiting.
func writeRow(w http.ResponseWriter, row tables.Row) error {
	if len(row) <= tables.WideRow {
		_, err := w.Write(row)
		return err
	}
	control := http.NewResponseController(w)
	for part := range slices.Chunk(row, stallBytes) {
		_ = control.SetWriteDeadline(time.Now().Add(stallTimeout)) // if it fails, so does the write
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	return nil
}

// exists asks the filter alone.
func (h *handler) exists(w http.ResponseWriter, r *http.Request, table *tables.Served, key string) {
	var maybe [1]bool
	switch err := table.MayExist(r.Context(), h.Limiter, h.client(r), []string{key}, maybe[:]); {
	case err != nil:
		failLookup(w, err)
	case maybe[0]:
		writeMayExist(w)
	default:
		w.Header()[TierHeader] = h.tierValues[doorlist.TierFilter]
		failLookup(w, doorlist.ErrNotFound)
	}
}

func writeMayExist(w http.ResponseWriter) {
	writeJSON(w, http.StatusOK, struct {
		MayExist bool `json:"may_exist"`
	}{true})
}

func (h *handler) newBatch(r *http.Request, table *tables.Served, keys ...string) *tables.Batch {
	b := h.batches.Get().(*tables.Batch)
	b.Table, b.Limiter, b.Client, b.Keys = table, h.Limiter, h.client(r), append(b.Keys, keys...)
	return b
}

func (h *handler) recycle(b *tables.Batch) {
	b.Reset()
	h.batches.Put(b)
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
func freshen(ctx context.Context, guard *tables.Router, keys ...string) {
	if guard.Sync(ctx) != nil && ctx.Err() == nil {
		_ = guard.Invalidate(keys...) // a shard that has not started serves nothing
	}
}
