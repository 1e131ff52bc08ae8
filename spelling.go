package doorlist

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/doorlist-go/doorlist/internal/core/keytext"
	"github.com/doorlist-go/doorlist/internal/core/store"
)

// spell returns the key of a [Text] column as its source takes it.
func (r *keyReader[K]) spell(key K) string {
	if r.isUUID {
		return string(r.appendUUID(nil, key))
	}
	return *r.text(&key)
}

func (r *keyReader[K]) appendUUID(dst []byte, key K) []byte {
	if r.table.Binary {
		return append(dst, r.uuid(&key)[:]...)
	}
	return keytext.AppendUUID(dst, *r.uuid(&key))
}

// spelling hashes a key that folds as it is written.
func (r *keyReader[K]) spelling(key K) uint64 {
	switch {
	case r.isString:
		return xxh3.HashStringSeed(*r.text(&key), r.seed)
	case r.isUUID:
		bytes := r.uuid(&key)
		return store.Spread(binary.LittleEndian.Uint64(bytes[:])^r.seed) ^ binary.LittleEndian.Uint64(bytes[8:])
	}
	return 0
}

// digest stands for a key's spelling in another process.
func (r *keyReader[K]) digest(key K) string {
	sum := sha256.Sum256([]byte(r.spell(key)))
	return string(sum[:16])
}

func (r *keyReader[K]) length(key K) int {
	if r.isString {
		return len(*r.text(&key))
	}
	return 0
}

// own returns a copy of key that pins none of the caller's memory.
func (r *keyReader[K]) own(key K) K {
	if r.isString {
		*r.text(&key) = strings.Clone(*r.text(&key))
	}
	return key
}

// newEntry returns an entry that pins none of the caller's memory. A short text
// key lies just before it, which spares a warm read a cache miss.
func newEntry[K Key, V any](r *keyReader[K], key K, id ident) (en *entry[K, V]) {
	type withText struct {
		text  [40]byte // room for a UUID
		entry entry[K, V]
	}
	if n := r.length(key); r.table.Kind != Text || n == 0 || n > len(withText{}.text) {
		en = &entry[K, V]{Key: r.own(key)}
	} else {
		both := new(withText)
		en = &both.entry
		*r.text(&en.Key) = view(both.text[:copy(both.text[:], *r.text(&key))])
	}
	en.ID, en.Spelling, en.Exact = id, r.spelling(key), !id.Unjudged && r.exact(key)
	if r.isString && id.Text == *r.text(&key) {
		en.ID.Text = *r.text(&en.Key)
	}
	return en
}

// view returns b as a string, which is valid while b is unchanged.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// text, uuid and bits convert a key to its underlying type, which Go does not
// allow for a type set that has several.

func (*keyReader[K]) text(key *K) *string { return (*string)(unsafe.Pointer(key)) }

func (*keyReader[K]) uuid(key *K) *[16]byte { return (*[16]byte)(unsafe.Pointer(key)) }

func (r *keyReader[K]) bits(key K) uint64 {
	switch {
	case unsafe.Sizeof(key) == 8:
		return *(*uint64)(unsafe.Pointer(&key))
	case r.isSigned:
		return uint64(*(*int32)(unsafe.Pointer(&key)))
	}
	return uint64(*(*uint32)(unsafe.Pointer(&key)))
}
