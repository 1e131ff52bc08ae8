package httpapi

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/adapter/ratelimit"
)

// A Problem is the body of every error. Its code is stable; its message is for people.
type Problem struct {
	Code    string `json:"code,omitempty"`
	Message string `json:"message,omitempty"`
}

// classify returns the status and the problem for the error of a lookup, and
// tells the client when to retry if it should.
func classify(h http.Header, err error) (int, Problem) {
	switch {
	case errors.Is(err, doorlist.ErrNotFound):
		return http.StatusNotFound, Problem{"not_found", "no such row"}
	case errors.Is(err, doorlist.ErrInvalidKey):
		return http.StatusBadRequest, Problem{"invalid_key", err.Error()}
	case errors.Is(err, doorlist.ErrTooManyRows):
		return http.StatusUnprocessableEntity, Problem{"too_many_rows", err.Error()}
	}
	if limited, ok := errors.AsType[*ratelimit.Error](err); ok {
		limited.SetRetryAfter(h)
		return http.StatusTooManyRequests, Problem{"rate_limited", err.Error()}
	}
	h.Set("Retry-After", "1")
	if errors.Is(err, doorlist.ErrOverloaded) {
		return http.StatusServiceUnavailable, Problem{"overloaded", err.Error()}
	}
	return http.StatusServiceUnavailable, Problem{"unavailable", err.Error()}
}

// setJSONHeaders also keeps the answer out of HTTP caches, where a 404 would
// outlive the row's insert.
func setJSONHeaders(h http.Header) {
	values := []string{"application/json", "no-store"}
	h["Content-Type"], h["Cache-Control"] = values[:1:1], values[1:]
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	setJSONHeaders(w.Header())
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}

func fail(w http.ResponseWriter, status int, code, message string) {
	writeJSON(w, status, Problem{code, message})
}

func failLookup(w http.ResponseWriter, err error) {
	status, problem := classify(w.Header(), err)
	writeJSON(w, status, problem)
}
