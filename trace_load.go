package doorlist

import (
	"context"
	"slices"
	"sync"
)

// A tracedWait is one call's wait for all its flights.
type tracedWait struct {
	span Span

	mu    sync.Mutex
	loads []*tracedLoad // that it is linked to
	ended bool
}

type tracedLoad struct {
	tracer Tracer
	span   Span
}

// traceWait begins the span of the waiters of one call. It returns nil if there is none.
func (x *fetcher[K, V]) traceWait(ctx context.Context, waiters []waiter[K, V]) *tracedWait {
	tracer := x.e.guard.config.Tracer
	if tracer == nil || len(waiters) == 0 {
		return nil
	}
	wait := &tracedWait{span: tracer.StartWait(ctx, x.e.table.Name, len(waiters))}
	for i := range waiters {
		waiters[i].trace = wait
	}
	return wait
}

// endWait ends a span of traceWait with the first failure among the answers.
func endWait[K Key, V any](wait *tracedWait, answers []answer[K, V]) {
	if wait == nil {
		return
	}
	var failure string
	for i := 0; i < len(answers) && failure == ""; i++ {
		failure = failureOf(answers[i].err)
	}
	wait.mu.Lock()
	wait.ended = true
	wait.mu.Unlock()
	wait.span.End(failure)
}

func (w *tracedWait) hasEnded() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ended
}

// link links w to a load once, however many of its keys that load reads.
func (w *tracedWait) link(load *tracedLoad) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.loads, load) {
		w.loads = append(w.loads, load)
		load.tracer.Link(load.span, w.span)
	}
}

// A flightTrace links a flight's waits to its loads, whichever comes first.
type flightTrace struct {
	mu    sync.Mutex
	waits []*tracedWait
	load  *tracedLoad // the latest: a batch that fails is loaded again in parts
}

// keptWaits is how many waits a flight keeps before it forgets those that gave up.
const keptWaits = 1024

// traceFlights enters each waiter in the trace of the flight that it is on.
func traceFlights[K Key, V any](waiters []waiter[K, V]) {
	for i := range waiters {
		if w := &waiters[i]; w.trace != nil && w.flight != nil {
			w.flight.trace.addWait(w.trace)
		}
	}
}

func (t *flightTrace) addWait(wait *tracedWait) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waits) >= keptWaits && len(t.waits) == cap(t.waits) {
		t.waits = slices.DeleteFunc(t.waits, (*tracedWait).hasEnded)
		t.waits = slices.Grow(t.waits, len(t.waits))
	}
	t.waits = append(t.waits, wait)
	if t.load != nil {
		wait.link(t.load)
	}
}

func (t *flightTrace) setLoad(load *tracedLoad) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.load = load
	for _, wait := range t.waits {
		wait.link(load)
	}
}

// spansWaitingFor returns the span of each wait for the flights, once.
func spansWaitingFor[K Key, V any](flights []*flight[K, V]) (spans []Span) {
	seen := map[*tracedWait]bool{}
	for _, f := range flights {
		f.trace.mu.Lock()
		for _, wait := range f.trace.waits {
			if !seen[wait] {
				seen[wait], spans = true, append(spans, wait.span)
			}
		}
		f.trace.mu.Unlock()
	}
	return spans
}

// callTraced is call, in a span that is linked to those who wait for the flights.
func (l *loader[K, V]) callTraced(ctx context.Context, table string, flights []*flight[K, V], keys []K) (rows map[K]V, err error) {
	if tracer := l.guard.config.Tracer; tracer != nil {
		load := &tracedLoad{tracer: tracer}
		ctx, load.span = tracer.StartLoad(ctx, table, len(keys), spansWaitingFor(flights))
		for _, f := range flights {
			f.trace.setLoad(load)
		}
		err = errLoadExited // unless call returns
		defer func() { load.span.End(failureOf(err)) }()
	}
	return l.call(ctx, keys)
}
