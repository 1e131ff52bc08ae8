package doorlist

// A sharedIdent is the identity of a key, for all the shards that would give it the
// same. Finding it costs more than asking a filter, so a flood finds it once.
type sharedIdent[K Key, V any] struct {
	of  *epoch[K, V] // that found it, or nil
	id  ident
	buf *[]byte
}

// rejectedBy reports whether e's filter lacks key. The key is then valid in some shard.
func (s *sharedIdent[K, V]) rejectedBy(e *epoch[K, V], key K) bool {
	hash := s.id.Hash
	switch {
	case s.of == nil || !e.identifiesLike(s.of):
		s.release()
		var err error
		s.id, s.buf, err = e.keys.borrow(key)
		if s.of, hash = e, s.id.Hash; err != nil || s.id.Unjudged {
			s.release()
			return false
		}
	case s.id.Text != "":
		hash = identOf(ID{Text: s.id.Text}, e.keys.seed).Hash
	}
	if !e.mayReject() || !e.filter.lacks(hash) {
		return false
	}
	e.guard.noteRejection(e, key, hash)
	return true
}

func (s *sharedIdent[K, V]) release() {
	if s.of != nil {
		s.of.keys.giveBack(s.buf)
		s.of = nil
	}
}

func (e *epoch[K, V]) identifiesLike(other *epoch[K, V]) bool {
	a, b := &e.table, &other.table
	if a.Kind != b.Kind || a.Binary != b.Binary {
		return false
	}
	// The width of a column of bytes decides whether the text of a UUID is its bytes.
	return a.Identify == nil && b.Identify == nil ||
		a.Binary == 0 && a.Fingerprint != "" && a.Fingerprint == b.Fingerprint && e.guard.db == other.guard.db
}
