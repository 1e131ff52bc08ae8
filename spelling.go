package doorlist

import (
	"crypto/sha256"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// spell returns a key as its source takes it.
func (r *keyReader[K]) spell(key K) string {
	if r.isString {
		return *r.text(&key)
	}
	return view(r.codec.Append(make([]byte, 0, 48), key, uint8(r.table.Binary)))
}

// spelling hashes a key that folds as it is written.
func (r *keyReader[K]) spelling(key K) uint64 {
	switch {
	case r.isString:
		return xxh3.HashStringSeed(*r.text(&key), r.seed)
	case r.isInteger:
		return 0
	}
	return r.codec.Hash(key, r.seed)
}

// digest stands for a key's spelling in another process.
func (r *keyReader[K]) digest(key K) string {
	sum := sha256.Sum256([]byte(r.spell(key)))
	return string(sum[:16])
}

// newEntry returns an entry that pins none of the caller's memory. A short text
// key lies just before it, which spares a warm read a cache miss.
func newEntry[K Key, V any](r *keyReader[K], key K, id ident) (en *entry[K, V]) {
	type withText struct {
		text  [40]byte // room for a UUID
		entry entry[K, V]
	}
	if n := r.codec.Length(key); r.table.Kind != Text || n == 0 || n > len(withText{}.text) {
		en = &entry[K, V]{Key: r.codec.Own(key, nil)}
	} else {
		both := new(withText)
		en = &both.entry
		en.Key = r.codec.Own(key, both.text[:])
	}
	en.ID, en.Spelling, en.Exact = id, r.spelling(key), !id.Unjudged && r.exact(key)
	if r.isString && id.Text == *r.text(&key) {
		en.ID.Text = *r.text(&en.Key)
	}
	return en
}

// view returns b as a string, which is valid while b is unchanged.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// text converts a key whose underlying type is string, which Go does not allow for a type parameter.
func (*keyReader[K]) text(key *K) *string { return (*string)(unsafe.Pointer(key)) }
