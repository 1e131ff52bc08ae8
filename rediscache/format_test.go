package rediscache_test

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
)

func asGolden(_ *config, o *options) { o.Variant = "" }

// plant stores a golden sample, in the current generation.
func plant(t *testing.T, server *testredis.Redis, sample string) {
	t.Helper()
	text, err := os.ReadFile("testdata/" + sample)
	must(t, err)
	var golden struct {
		Prefix, Generation string
		Entries, Markers   map[string]string
	}
	must(t, json.Unmarshal(text, &golden))

	ctx := t.Context()
	generation, err := server.Admin.HGet(ctx, golden.Prefix+"guards", "generation").Result()
	if err != nil {
		t.Fatalf("%v: Redis has %q", err, server.Admin.Keys(ctx, "*").Val())
	}
	current := strings.NewReplacer(golden.Generation, generation)
	for name, entry := range golden.Entries {
		must(t, server.Admin.Set(ctx, golden.Prefix+name, current.Replace(entry), time.Hour).Err())
	}
	for slot, marker := range golden.Markers {
		must(t, server.Admin.HSet(ctx, golden.Prefix+"absent", slot, current.Replace(marker)).Err())
	}
}

func TestEntriesOfFormatOneAreRead(t *testing.T) {
	t.Parallel()
	server := startRedis(t)
	f := newFleet(t, server.URL())
	a := f.start(asGolden)
	eventually(t, "the golden entries are served", func() bool {
		b := f.start(asGolden)
		defer b.Close()
		must(t, b.Ready(t.Context()))
		f.share(a, b)
		plant(t, server, "v1.json")
		value, marker := b.Lookup(t.Context(), "4000"), b.Lookup(t.Context(), "4001")
		return value.Value == "golden" && errors.Is(marker.Err, doorlist.ErrNotFound)
	})
}

// pickyCodec refuses to read what it did not write.
type pickyCodec struct{}

func (pickyCodec) Marshal(value string) ([]byte, error) { return []byte("ok:" + value), nil }

func (pickyCodec) Unmarshal(data []byte) (string, error) {
	if value, ok := strings.CutPrefix(string(data), "ok:"); ok {
		return value, nil
	}
	return "", errors.New("unknown encoding")
}

func TestEntryThatCannotBeDecodedIsAMiss(t *testing.T) {
	t.Parallel()
	server := startRedis(t)
	f := newFleet(t, server.URL())
	picky := func(_ *config, o *options) { o.Codec = pickyCodec{} }
	a, b := f.start(asGolden, picky), f.start(asGolden, picky)
	f.share(a, b)
	plant(t, server, "v1.json")
	a.read("4000", "row 4000")

	prefix := strings.TrimSuffix(server.Admin.Keys(t.Context(), "*guards").Val()[0], "guards")
	must(t, server.Admin.LPush(t.Context(), prefix+"4002", "another type").Err())
	must(t, server.Admin.Set(t.Context(), prefix+"4003", "junk", 0).Err())
	a.read("4002", "row 4002")
	a.read("4003", "row 4003")
}
