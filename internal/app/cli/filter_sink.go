package cli

import (
	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/bloom/guava"
)

// A keySink makes a filter of the keys that workers give it.
type keySink struct {
	add    func(worker int, keys [][]byte)
	finish func() (filterFile, error)
}

// copiesBudget is the most memory spent on giving each worker a filter of its
// own, which it fills three times as fast as a shared one.
const copiesBudget = 64 << 20

func newKeySink(plan bloom.Plan, funnel textFunnel) (keySink, error) {
	if funnel.hash != nil {
		return newGuavaSink(plan, funnel.hash)
	}
	f, err := plan.New()
	if err != nil {
		return keySink{}, err
	}
	// Workers beyond the budget share f.
	plan.Seed = f.Seed()
	own := make([]*bloom.Builder, min(uint64(buildWorkers()), copiesBudget/f.Size()))
	for i := range own {
		if own[i], err = plan.NewBuilder(); err != nil {
			return keySink{}, err
		}
	}
	add := func(worker int, keys [][]byte) {
		if worker < len(own) {
			own[worker].AddMany(keys)
		} else {
			f.AddMany(keys)
		}
	}
	finish := func() (filterFile, error) {
		if len(own) == buildWorkers() { // f is empty
			f, own = own[0].Finish(), own[1:]
		}
		for _, builder := range own {
			if err := bloom.Union(f, builder.Finish()); err != nil {
				return nil, err
			}
		}
		return f, nil
	}
	return keySink{add, finish}, nil
}

func newGuavaSink(plan bloom.Plan, funnel guava.Funnel[[]byte]) (keySink, error) {
	f, err := guava.NewWithin(funnel, plan.Capacity, plan.Rate)
	add := func(_ int, keys [][]byte) {
		for _, key := range keys {
			f.Add(key)
		}
	}
	return keySink{add, func() (filterFile, error) { return f, nil }}, err
}
