package httpapi

import (
	"context"
	"net/http"

	"github.com/doorlist-go/doorlist/internal/app/tables"
)

func rebuild(w http.ResponseWriter, r *http.Request, table *tables.Served) {
	// A rebuild goes on when its context ends, so this asks without waiting.
	ended, cancel := context.WithCancel(r.Context())
	cancel()
	_ = table.Guard.Rebuild(ended)
	writeJSON(w, http.StatusAccepted, map[string]string{"status": "rebuilding"})
}

func invalidate(w http.ResponseWriter, r *http.Request, table *tables.Served) {
	keys, ok := queryKeys(w, r)
	if !ok {
		return
	}
	if err := table.Guard.Invalidate(keys...); err != nil {
		failLookup(w, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (h *handler) flood(w http.ResponseWriter, _ *http.Request, table *tables.Served) {
	h.Demo.Flood(table)
	writeJSON(w, http.StatusAccepted, map[string]string{"status": "flooding"})
}

func (h *handler) insert(w http.ResponseWriter, r *http.Request, table *tables.Served) {
	key, err := h.Demo.Insert(r.Context(), table)
	if err != nil {
		fail(w, http.StatusServiceUnavailable, "unavailable", err.Error())
		return
	}
	writeJSON(w, http.StatusCreated, map[string]string{"key": key})
}
