package httpapi

import (
	"net/http"
	"time"
)

// startWait is how long a request waits for a server that is starting.
const startWait = 5 * time.Second

// Open begins to serve config. Until then the server answers only its health checks.
func (s *Server) Open(config Config) {
	s.routes = newHandler(config)
	close(s.opened)
}

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-s.opened:
		s.routes.ServeHTTP(w, r)
	default:
		s.serveStarting(w, r)
	}
}

func (s *Server) serveStarting(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/healthz":
		alive(w, r)
		return
	case "/readyz":
		fail(w, http.StatusServiceUnavailable, "not_ready", "the server is starting")
		return
	}
	select {
	case <-s.opened:
		s.routes.ServeHTTP(w, r)
		return
	case <-r.Context().Done():
	case <-s.stopping:
	case <-time.After(startWait):
	}
	w.Header().Set("Retry-After", "1")
	fail(w, http.StatusServiceUnavailable, "unavailable", "the server is starting")
}

func alive(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, map[string]string{"status": "alive"})
}
