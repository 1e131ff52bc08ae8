package torture

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/doorlist-go/doorlist"
)

func (in *instance) spellAll(keys []int, random *rand.Rand) []string {
	spelt := make([]string, len(keys))
	for i, key := range keys {
		if spelt[i] = in.spelling(key); in.server.foldsCase && random.IntN(2) == 0 {
			spelt[i] = strings.ToUpper(spelt[i])
		}
	}
	return spelt
}

// A reading is an answer, and the time in which it must have been true.
type reading struct {
	json          json.RawMessage // nil if it was "not found"
	oldest, ended moment
}

// value returns column v of a reading of one row.
func (a reading) value() value {
	var row struct{ V value }
	if a.json != nil && (json.Unmarshal(a.json, &row) != nil || row.V == absent) {
		return -1 // which no key ever holds
	}
	return row.V
}

// lookUp checks each answer against the history, and returns any lookup's error.
func (in *instance) lookUp(ctx context.Context, keys []int, random *rand.Rand) error {
	// At once, so that all three are the first lookup after a commit.
	shapes, shapesRandom := make(chan error, 1), rand.New(rand.NewPCG(random.Uint64(), 0))
	go func() { shapes <- in.lookUpShapes(ctx, keys, shapesRandom) }()
	return errors.Join(in.lookUpByKey(ctx, keys, random), <-shapes)
}

func (in *instance) lookUpByKey(ctx context.Context, keys []int, random *rand.Rand) error {
	return in.check(ctx, byKey, in.spellAll(keys, random), func(i int, a reading) error {
		err := in.history.judge(keys[i], a.value(), a.oldest, a.ended)
		if err == nil && in.fresh() {
			in.history.observe(keys[i], a.value(), a.oldest, a.ended)
		}
		return err
	})
}

// check passes judge the answer for each key, and returns any lookup's error.
func (in *instance) check(ctx context.Context, lookup doorlist.Lookup, keys []string, judge func(int, reading) error) (failure error) {
	in.busy.RLock()
	defer in.busy.RUnlock()
	results := make([]doorlist.Result[json.RawMessage], len(keys))
	spell, l := in.spell.Load(), in.life.Load()
	synced, began := moment(l.synced.Load()), in.now()
	if len(keys) == 1 {
		results[0] = l.guards[lookup].Lookup(ctx, keys[0])
	} else {
		l.guards[lookup].LookupMany(ctx, keys, results)
	}
	ended := in.now()

	for i, result := range results {
		a := reading{result.Value, began, ended}
		switch {
		case errors.Is(result.Err, doorlist.ErrNotFound):
		case result.Err != nil:
			in.report.errors.Add(1)
			failure = fmt.Errorf("guard %d of %s: %w", in.number, lookup.Key, result.Err)
			continue
		case a.json == nil:
			a.json = json.RawMessage{} // found, and wrong
		case in.fresh():
		case result.Stale:
			a.oldest = synced
		default:
			a.oldest = max(synced, began-maxUnconfirmed)
		}
		in.report.answers[result.Tier].Add(1)
		if err := judge(i, a); err != nil {
			in.report.wrong(fmt.Errorf("guard %d, %s = %s, tier %v, lookup at %v: %w", in.number, lookup.Key, keys[i], result.Tier, began, err))
		}
	}
	if failure != nil {
		in.disturbed(spell, failure)
	}
	return failure
}

// askFilter checks MayExist, which is wrong only if it says no.
func (in *instance) askFilter(ctx context.Context, keys []int, random *rand.Rand) {
	spelt, maybe := in.spellAll(keys, random), make([]bool, len(keys))
	spell, began := in.spell.Load(), in.now()
	if err := in.life.Load().guards[byKey].MayExistMany(ctx, spelt, maybe); err != nil {
		in.disturbed(spell, err)
		return
	}
	ended := in.now()
	for i, key := range keys {
		if maybe[i] {
			continue
		}
		if err := in.history.judge(key, absent, began, ended); err != nil {
			in.report.wrong(fmt.Errorf("guard %d, MayExist: %w", in.number, err))
		}
	}
}
