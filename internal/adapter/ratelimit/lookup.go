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

// A Guard is the methods of a [doorlist.Guard] that look up a batch.
type Guard[K, V any] interface {
	Knows(key K) bool
	LookupMany(ctx context.Context, keys []K, results []doorlist.Result[V])
	ExistsMany(ctx context.Context, keys []K, results []doorlist.Result[struct{}])
}

// LookupMany is g.LookupMany under client's limit. Each key that is refused
// gets an [*Error] as its result.
func LookupMany[K doorlist.Key, V any](ctx context.Context, l *Limiter, client netip.Addr, g Guard[K, V], keys []K, results []doorlist.Result[V]) {
	limitMany(ctx, l, client, g.Knows, g.LookupMany, keys, results)
}

// ExistsMany is [LookupMany] for g.ExistsMany.
func ExistsMany[K doorlist.Key, V any](ctx context.Context, l *Limiter, client netip.Addr, g Guard[K, V], keys []K, results []doorlist.Result[struct{}]) {
	limitMany(ctx, l, client, g.Knows, g.ExistsMany, keys, results)
}

type lookupFunc[K, V any] func(ctx context.Context, keys []K, results []doorlist.Result[V])

func limitMany[K, V any](ctx context.Context, l *Limiter, client netip.Addr, knows func(K) bool, lookUp lookupFunc[K, V], keys []K, results []doorlist.Result[V]) {
	if wait := l.wait(client); wait > 0 {
		lookupKnown(ctx, l, wait, knows, lookUp, keys, results)
	} else {
		lookUp(ctx, keys, results)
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

func lookupKnown[K, V any](ctx context.Context, l *Limiter, wait time.Duration, knows func(K) bool, lookUp lookupFunc[K, V], keys []K, results []doorlist.Result[V]) {
	var known []K
	var positions []int
	for i, key := range keys {
		if knows(key) {
			known, positions = append(known, key), append(positions, i)
		}
	}
	refusal := l.refuse(len(keys)-len(known), wait)
	for i := range keys {
		results[i] = doorlist.Result[V]{Err: refusal}
	}
	answers := make([]doorlist.Result[V], len(known))
	lookUp(ctx, known, answers)
	for j, i := range positions {
		results[i] = answers[j]
	}
}

// A Filter is the methods of a [doorlist.Guard] that load no row.
type Filter[K any] interface {
	Knows(key K) bool
	Validate(key K) error
	MayExistMany(ctx context.Context, keys []K, maybe []bool) error
}

// MayExistMany is g.MayExistMany under client's limit. If any key is refused,
// it returns an [*Error] and leaves maybe as it was.
func MayExistMany[K any](ctx context.Context, l *Limiter, client netip.Addr, g Filter[K], keys []K, maybe []bool) error {
	if wait := l.wait(client); wait > 0 {
		for _, key := range keys {
			if !g.Knows(key) {
				return l.refuse(len(keys), wait)
			}
		}
	}
	err := g.MayExistMany(ctx, keys, maybe)
	if l == nil {
		return err
	}
	misses := 0
	for i, key := range keys {
		if !maybe[i] || g.Validate(key) != nil {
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
