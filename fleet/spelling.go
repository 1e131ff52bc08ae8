package fleet

import (
	"errors"

	"github.com/doorlist-go/doorlist"
)

// Members may spell one lookup in several ways, such as with and without its key.
// Only the database can tell, so each spelling gets a relay, which gives way before
// it scans if another already follows the same lookup.

var errSameLookup = errors.New("the lookup is already followed under another spelling")

// An alias leads a spelling to the relay of another. It ends with that relay's
// subscription, since DDL may give the two different meanings.
type alias struct {
	relay *relay
	tee   *tee
}

func (a alias) ended() bool { return a.tee.ctx.Err() != nil }

// install makes t the subscription of rel. If another relay follows the same
// lookup, it hands rel's work to that one instead, and returns false.
func (r *reader) install(rel *relay, t *tee) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, other := range r.relays {
		theirs := other.liveTee()
		if theirs != nil && other != rel && r.relays[rel.name] == rel &&
			theirs.fingerprint == t.fingerprint && theirs.changesOnly == t.changesOnly {
			r.merge(rel, alias{other, theirs})
			return false
		}
	}
	rel.tee.Store(t)
	rel.missed = false // its members begin with no values
	return true
}

// merge ends rel, and passes on what was asked of it. The caller holds the lock.
func (r *reader) merge(rel *relay, into alias) {
	rel.cancel()
	delete(r.relays, rel.name)
	r.aliases[rel.name] = into
	if rel.missed {
		into.tee.DropValues()
	}
	for range len(rel.waiting) {
		into.relay.admit(<-rel.waiting)
	}
	if rel.tee.Load() == nil { // or its tickets are older than the other's scan
		for _, s := range rel.rescans {
			r.rescan(into.relay, s.ticket)
		}
	}
}

// liveTee returns the relay's subscription, or nil if it has none now.
func (rel *relay) liveTee() *tee {
	if t := rel.tee.Load(); t != nil && t.ctx.Err() == nil {
		return t
	}
	return nil
}

// invalidate sends members a message that drops values. With no subscription it is
// only noted, for those who may have the lookup under another spelling. The caller
// holds the reader's lock.
func (rel *relay) invalidate(k kind, ids []doorlist.ID) {
	if t := rel.liveTee(); t != nil {
		t.send(k, ids)
	} else {
		rel.missed = true
	}
}
