// Package middleware answers 404 for absent keys in front of a net/http handler.
//
//	shield, err := middleware.New(products, middleware.Config{})
//	mux.Handle("GET /products/{id}", shield.Wrap("id", showProduct))
//
// It asks [doorlist.Guard.MayExist], so its 404 is as true as
// [doorlist.ErrNotFound], and the handler keeps its own queries and cache. The
// handler must still cope with an absent key: a few pass the filter, and all do
// while the guard is in doubt.
package middleware

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/adapter/ratelimit"
	"github.com/doorlist-go/doorlist/internal/core/keytext"
)

// Config describes a [Shield]. The zero Config has no rate limit.
type Config struct {
	// RateLimit is how many absent or invalid keys a second each client may ask
	// for. Past it a client gets 429 and Retry-After, but still gets the keys
	// that the filter knows: none, if that is kept in Redis. A client is an IPv4
	// address or an IPv6 /64.
	RateLimit float64

	// RateBurst is how many such keys may come at once: by default, ten seconds' worth.
	RateBurst int

	// TrustedProxies are the networks whose X-Forwarded-For is trusted.
	TrustedProxies []netip.Prefix

	// Reject writes a refusal, whose status is 404, 400 for an invalid key, or
	// 429. The default writes the status as plain text.
	Reject func(w http.ResponseWriter, r *http.Request, status int)
}

// A Shield refuses requests for keys that a table does not hold. It is safe
// for concurrent use; routes that share one share its rate limit.
type Shield struct {
	mayExist func(ctx context.Context, client netip.Addr, key string) (bool, error)
	proxies  ratelimit.Proxies
	reject   func(w http.ResponseWriter, r *http.Request, status int)
}

// New returns a shield for the table of guard.
func New[K doorlist.Key, V any](guard *doorlist.Guard[K, V], config Config) (*Shield, error) {
	limiter, err := ratelimit.New(config.RateLimit, config.RateBurst)
	if err != nil {
		return nil, fmt.Errorf("configure the middleware: %w", err)
	}
	s := &Shield{proxies: config.TrustedProxies, reject: config.Reject}
	if s.reject == nil {
		s.reject = func(w http.ResponseWriter, _ *http.Request, status int) {
			http.Error(w, http.StatusText(status), status)
		}
	}
	codec, _ := keytext.CodecOf[K]() // the guard has checked it
	s.mayExist = func(ctx context.Context, client netip.Addr, text string) (bool, error) {
		key, ok := codec.Parse(text)
		if !ok {
			return false, limiter.Invalid(client)
		}
		var maybe [1]bool
		err := ratelimit.MayExistMany(ctx, limiter, client, guard, []K{key}, maybe[:])
		return maybe[0], err
	}
	return s, nil
}

// Wrap shields next, whose route has the key in the named wildcard. It acts on
// GET and HEAD alone, since another method may be about to create the row. It
// must be inside the router: a request with no such wildcard goes to next.
func (s *Shield) Wrap(wildcard string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := r.PathValue(wildcard)
		reads := r.Method == http.MethodGet || r.Method == http.MethodHead
		if key == "" || !reads || s.Allow(w, r, key) {
			next.ServeHTTP(w, r)
		}
	})
}

// Allow reports whether the row with the given key may exist. If not, it has
// answered the request. It is for other routers, and for keys outside the path.
func (s *Shield) Allow(w http.ResponseWriter, r *http.Request, key string) bool {
	maybe, err := s.mayExist(r.Context(), s.proxies.Client(r), key)
	limited, isLimited := errors.AsType[*ratelimit.Error](err)
	switch {
	case maybe:
		return true
	case isLimited:
		limited.SetRetryAfter(w.Header())
		s.reject(w, r, http.StatusTooManyRequests)
	case err != nil:
		s.reject(w, r, http.StatusBadRequest)
	default:
		w.Header().Set("Cache-Control", "no-store") // a cached 404 would outlive the row's insert
		s.reject(w, r, http.StatusNotFound)
	}
	return false
}
