package otel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

func TestLoadIsLinkedToEachCallerThatWaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := live(t)
		open := f.table.Loads.Shut()
		var callers []trace.SpanContext
		var leave context.CancelFunc
		for i := range 3 { // the first starts the load and leaves; the others join it
			ctx, caller := f.request()
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			if i == 0 {
				leave = cancel
			}
			callers = append(callers, caller)
			f.begin(ctx, "7")
		}
		leave()
		synctest.Wait()
		open()

		load, waits := f.spans("doorlist.load", 1)[0], f.spans("doorlist.wait", 3)
		if !linksExactly(load, callers...) {
			t.Errorf("the load links to %v, want %v", load.Links, callers)
		}
		if load.Status.Code == codes.Error || attributeOf(load, "doorlist.table") != "things" || attributeOf(load, "shard") != "east" {
			t.Errorf("the load has %v and %v", load.Status, load.Attributes)
		}
		for _, wait := range waits {
			if !slices.ContainsFunc(callers, wait.Parent.Equal) || !linksExactly(wait, load.SpanContext) {
				t.Errorf("a wait has the parent %v and the links %v", wait.Parent, wait.Links)
			}
			if left := wait.Parent.Equal(callers[0]); left != (attributeOf(wait, "error.type") == "canceled") {
				t.Errorf("a caller that left (%v) has %v", left, wait.Attributes)
			}
		}
	})
}

func TestEachOfACrowdFindsItsLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const crowd = 1500 // more links than the SDK keeps
		f := live(t)
		open := f.table.Loads.Shut()
		for range crowd {
			ctx, _ := f.request()
			f.begin(ctx, "7")
		}
		open()
		load := f.spans("doorlist.load", 1)[0]
		for _, wait := range f.spans("doorlist.wait", crowd) {
			if !linksExactly(wait, load.SpanContext) {
				t.Fatalf("a wait links to %v", wait.Links)
			}
		}
	})
}

func TestBatchIsOneWaitAndOneLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inLoad trace.SpanContext
		f := live(t, func(f *fixture, c *config) {
			c.Load = func(ctx context.Context, keys []string) (map[string]string, error) {
				inLoad = trace.SpanContextFromContext(ctx)
				return f.table.Load(ctx, keys)
			}
		})
		ctx, caller := f.request()
		if _, err := f.GetMany(ctx, []string{"1", "2", "3", "5000", "5001"}); err != nil {
			t.Fatal(err)
		}
		f.spans("doorlist.barrier", 1)
		load, wait := f.spans("doorlist.load", 1)[0], f.spans("doorlist.wait", 1)[0]
		if !linksExactly(load, caller) || !load.Parent.Equal(wait.SpanContext) || attributeOf(load, "doorlist.key_count") != "3" {
			t.Errorf("the load has the parent %v, the links %v and %v", load.Parent, load.Links, load.Attributes)
		}
		if !inLoad.Equal(load.SpanContext) {
			t.Error("the spans of Load would not be children of the load")
		}
	})
}

func TestLoadIsRecordedOnlyForASampledCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := live(t)
		ctx, caller := f.request()
		f.begin(trace.ContextWithSpanContext(ctx, caller.WithTraceFlags(0)), "1")
		f.spans("doorlist.load", 0)
		f.begin(ctx, "2")
		f.spans("doorlist.load", 1)
	})
}

func TestLookupInsideALoadIsTraced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := live(t, func(f *fixture, c *config) {
			c.Load = func(ctx context.Context, keys []string) (map[string]string, error) {
				if keys[0] == "1" {
					f.Lookup(ctx, "2")
				}
				return f.table.Load(ctx, keys)
			}
		})
		f.begin(t.Context(), "1")
		if loads := f.spans("doorlist.load", 2); !linksExactly(loads[0], loads[1].SpanContext) {
			t.Errorf("the inner load links to %v", loads[0].Links)
		}
	})
}

func TestEachWaitForTheBarrierIsASpan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := live(t)
		for name, call := range map[string]func(context.Context){
			"Lookup":   func(ctx context.Context) { f.Lookup(ctx, "5000") },
			"GetMany":  func(ctx context.Context) { _, _ = f.GetMany(ctx, []string{"5000", "5001"}) },
			"MayExist": func(ctx context.Context) { _, _ = f.MayExist(ctx, "5000") },
			"Sync":     func(ctx context.Context) { _ = f.Sync(ctx) },
		} {
			f.exported.Reset()
			time.AfterFunc(100*time.Millisecond, f.table.Barriers.Shut())
			ctx, caller := f.request()
			call(ctx)
			span := f.spans("doorlist.barrier", 1)[0]
			if took := span.EndTime.Sub(span.StartTime); !span.Parent.Equal(caller) || took < 100*time.Millisecond || span.Status.Code == codes.Error {
				t.Errorf("%s: the span took %v, with the parent %v and %v", name, took, span.Parent, span.Status)
			}
		}

		f.exported.Reset()
		f.table.Barriers.Fail(errors.New("connection refused"))
		f.Lookup(t.Context(), "5000")
		if got := attributeOf(f.spans("doorlist.barrier", 1)[0], "error.type"); got != "unconfirmed" {
			t.Errorf("a barrier that failed has the error type %q", got)
		}
	})
}

func TestNoSpanHoldsAKey(t *testing.T) {
	const key = "31415926535"
	for name, fail := range map[string]func(keys []string) error{
		"error": func(keys []string) error { return fmt.Errorf("bad row %v", keys) },
		"panic": func(keys []string) error { panic(keys[0]) },
	} {
		synctest.Test(t, func(t *testing.T) {
			f := live(t, func(f *fixture, c *config) {
				f.table.Put(key, "")
				c.Load = func(_ context.Context, keys []string) (map[string]string, error) { return nil, fail(keys) }
			})
			if _, err := f.Get(t.Context(), key); err == nil || !strings.Contains(err.Error(), key) {
				t.Fatalf("%s: the error is %v", name, err)
			}
			for _, span := range slices.Concat(f.spans("doorlist.load", 1), f.spans("doorlist.wait", 1)) {
				if span.Status.Code != codes.Error || attributeOf(span, "error.type") != "failed" {
					t.Errorf("%s: %s has %v and %v", name, span.Name, span.Status, span.Attributes)
				}
				if text := fmt.Sprint(span.Attributes, span.Status, span.Events, span.Links); strings.Contains(text, key) {
					t.Errorf("%s: %s holds the key: %s", name, span.Name, text)
				}
			}
		})
	}
}

func TestShardsAreTraced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := live(t)
		shards, err := doorlist.NewShards(f.guard(faketable.Integers(0)), f.Guard)
		if err != nil {
			t.Fatal(err)
		}
		ctx, caller := f.request()
		shards.Lookup(ctx, "5000")
		for _, span := range f.spans("doorlist.barrier", 2) { // one for each database
			if !span.Parent.Equal(caller) {
				t.Errorf("a barrier has the parent %v", span.Parent)
			}
		}
		shards.Lookup(ctx, "7")
		if load := f.spans("doorlist.load", 1)[0]; !linksExactly(load, caller) {
			t.Errorf("the load links to %v", load.Links)
		}
	})
}
