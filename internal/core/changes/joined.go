package changes

import (
	"sync/atomic"

	"github.com/doorlist-go/doorlist/internal/core/store"
)

const joinedBits = 16

// Joined remembers when the rows of joined tables last changed, by the versions of
// a [Log]. An entry is judged against it when it is read, so there is no index from
// rows to entries to keep. Rows share stripes: a change also costs a reload to one
// entry in 65,536, for each row that it uses.
type Joined struct {
	latest, all atomic.Uint64
	stripes     [1 << joinedBits]atomic.Uint64
}

func (j *Joined) stripe(hash uint64) *atomic.Uint64 {
	return &j.stripes[store.Spread(hash)>>(64-joinedBits)]
}

// Touch records a change to a row.
func (j *Joined) Touch(hash uint64, v Version) {
	j.latest.Store(uint64(v))
	j.stripe(hash).Store(uint64(v))
}

// TouchAll records a change to every row.
func (j *Joined) TouchAll(v Version) {
	j.latest.Store(uint64(v))
	j.all.Store(uint64(v))
}

// Latest is the version of the last change.
func (j *Joined) Latest() Version { return Version(j.latest.Load()) }

// Unchanged reports whether the rows that an entry uses are as it read them.
func (j *Joined) Unchanged(uses *store.Uses) bool {
	if j.latest.Load() <= uses.AsOf {
		return true
	}
	if uses.All || j.all.Load() > uses.AsOf {
		return false
	}
	for _, hash := range uses.Rows {
		if j.stripe(hash).Load() > uses.AsOf {
			return false
		}
	}
	return true
}
