package resp

import (
	"slices"

	"github.com/doorlist-go/doorlist/internal/app/filterstore"
)

// probes gathers a pipeline's run of BF.EXISTS on one of the user's filters into
// one batch, whose cache misses overlap. Each has replied "maybe" for now.
type probes struct {
	filter  *filterstore.Filter
	items   []string
	replies []int // where each begins
}

func (r *round) probe(f *filterstore.Filter, item string) {
	p := &r.probes
	if p.filter != f {
		r.finishProbes()
	}
	p.filter, p.items, p.replies = f, append(p.items, item), append(p.replies, len(r.reply.Bytes))
	r.reply.Bool(true)
}

// finishProbes corrects their replies. Call it before the filter can change.
func (r *round) finishProbes() {
	p := &r.probes
	if p.filter == nil {
		return
	}
	for i, found := range r.lookIn(p.filter, p.items) {
		r.reply.SetBool(p.replies[i], found)
	}
	clear(p.items)
	p.filter, p.items, p.replies = nil, p.items[:0], p.replies[:0]
}

// lookIn returns a filter's answers, which are valid until the next command. A
// nil filter is empty.
func (r *round) lookIn(f *filterstore.Filter, items []string) []bool {
	r.found = slices.Grow(r.found[:0], len(items))[:len(items)]
	if f == nil {
		clear(r.found)
	} else {
		f.HasMany(items, r.found)
	}
	return r.found
}
