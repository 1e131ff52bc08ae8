package ratelimit

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/doorlist-go/doorlist"
)

// An Error refuses a key that the filter does not know, to a client over its
// limit. It says nothing about whether the row exists.
type Error struct {
	// RetryAfter is in whole seconds, and at least one.
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	return fmt.Sprintf("too many absent or invalid keys: retry in %v", e.RetryAfter)
}

func (l *Limiter) refuse(keys int, wait time.Duration) error {
	l.refused.Add(uint64(keys))
	return &Error{RetryAfter: (wait + time.Second - 1).Truncate(time.Second)}
}

// Lookup is g.Lookup under client's limit. The result's error may be an [*Error].
func Lookup[K doorlist.Key, V any](ctx context.Context, l *Limiter, client netip.Addr, g *doorlist.Guard[K, V], key K) doorlist.Result[V] {
	if wait := l.wait(client); wait > 0 && !g.Knows(key) {
		return doorlist.Result[V]{Err: l.refuse(1, wait)}
	}
	r := g.Lookup(ctx, key)
	if l != nil && isMiss(r.Err) {
		l.charge(client, 1)
	}
	return r
}

// LookupMany is g.LookupMany under client's limit. Each key that is refused
// gets an [*Error] as its result.
func LookupMany[K doorlist.Key, V any](ctx context.Context, l *Limiter, client netip.Addr, g *doorlist.Guard[K, V], keys []K, results []doorlist.Result[V]) {
	if wait := l.wait(client); wait > 0 {
		lookupKnown(ctx, l, wait, g, keys, results)
	} else {
		g.LookupMany(ctx, keys, results)
	}
	if l == nil {
		return
	}
	misses := 0
	for _, r := range results[:len(keys)] {
		if isMiss(r.Err) {
			misses++
		}
	}
	l.charge(client, misses)
}

func lookupKnown[K doorlist.Key, V any](ctx context.Context, l *Limiter, wait time.Duration, g *doorlist.Guard[K, V], keys []K, results []doorlist.Result[V]) {
	var known []K
	var positions []int
	for i, key := range keys {
		if g.Knows(key) {
			known, positions = append(known, key), append(positions, i)
		}
	}
	refusal := l.refuse(len(keys)-len(known), wait)
	for i := range keys {
		results[i] = doorlist.Result[V]{Err: refusal}
	}
	answers := make([]doorlist.Result[V], len(known))
	g.LookupMany(ctx, known, answers)
	for j, i := range positions {
		results[i] = answers[j]
	}
}

// MayExistMany is g.MayExistMany under client's limit. If any key is refused,
// it returns an [*Error] and leaves maybe as it was.
func MayExistMany[K doorlist.Key, V any](ctx context.Context, l *Limiter, client netip.Addr, g *doorlist.Guard[K, V], keys []K, maybe []bool) error {
	if wait := l.wait(client); wait > 0 {
		for _, key := range keys {
			if !g.Knows(key) {
				return l.refuse(len(keys), wait)
			}
		}
	}
	err := g.MayExistMany(ctx, keys, maybe)
	misses := 0
	for _, may := range maybe[:len(keys)] {
		if !may {
			misses++
		}
	}
	l.charge(client, misses)
	return err
}

func isMiss(err error) bool {
	return err != nil && (errors.Is(err, doorlist.ErrNotFound) || errors.Is(err, doorlist.ErrInvalidKey))
}

// Invalid charges client for a key that could not even be parsed. It returns
// [doorlist.ErrInvalidKey], or an [*Error] if client is over its limit.
func (l *Limiter) Invalid(client netip.Addr) error {
	if wait := l.wait(client); wait > 0 {
		return l.refuse(1, wait)
	}
	l.charge(client, 1)
	return doorlist.ErrInvalidKey
}
