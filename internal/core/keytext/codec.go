package keytext

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"reflect"
	"strconv"
	"strings"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// A Type is that of one part of a Go key.
type Type uint8

// The types.
const (
	Int Type = iota + 1
	Uint
	String
	UUID // 16 bytes
)

// A Field is one part of a Go key: a struct's field, or else all of it.
type Field struct {
	Name         string
	Type         Type
	offset, size uintptr
}

// A Codec converts keys of type K: integers, strings, 16 bytes, or structs of
// those. It reaches fields by offset, since reflection would make keys escape.
type Codec[K comparable] struct{ Fields []Field }

// CodecOf returns the codec for K, or says why K cannot be a key.
func CodecOf[K comparable]() (c Codec[K], _ error) {
	t := reflect.TypeFor[K]()
	if part := typeOf(t); part != 0 {
		return Codec[K]{[]Field{{Name: t.String(), Type: part, size: t.Size()}}}, nil
	}
	if t.Kind() != reflect.Struct || t.NumField() < 2 || t.NumField() > MaxParts {
		return c, fmt.Errorf("%v cannot be a key: use an integer, a string, 16 bytes, or a struct of 2 to %d of those", t, MaxParts)
	}
	for f := range t.Fields() {
		part := typeOf(f.Type)
		if part == 0 || f.Name == "_" {
			return c, fmt.Errorf("field %s of the key %v is a %v: use a named integer, string or 16 bytes, and for a date a string such as 2006-01-02", f.Name, t, f.Type)
		}
		c.Fields = append(c.Fields, Field{f.Name, part, f.Offset, f.Type.Size()})
	}
	return c, nil
}

func typeOf(t reflect.Type) Type {
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		return Int
	case zero.CanUint():
		return Uint
	case t.Kind() == reflect.String:
		return String
	case t.ConvertibleTo(reflect.TypeFor[[16]byte]()) && t.Kind() == reflect.Array:
		return UUID
	}
	return 0
}

// UUIDs has bit i set if the ith part is a [UUID].
func (c Codec[K]) UUIDs() (set uint8) {
	for i, f := range c.Fields {
		if f.Type == UUID {
			set |= 1 << i
		}
	}
	return set
}

// Append appends key's text. A [UUID] is its bytes if its bit is set in raw, and
// otherwise its canonical text.
func (c Codec[K]) Append(dst []byte, key K, raw uint8) []byte {
	for i, f := range c.Fields {
		at, last := unsafe.Add(unsafe.Pointer(&key), f.offset), i == len(c.Fields)-1
		switch {
		case f.Type == Int:
			dst = AppendPart(strconv.AppendInt(dst, int64(f.load(at)), 10), "", last)
		case f.Type == Uint:
			dst = AppendPart(strconv.AppendUint(dst, f.load(at), 10), "", last)
		case f.Type == String:
			dst = AppendPart(dst, *(*string)(at), last)
		case raw&(1<<i) != 0:
			dst = AppendPart(dst, unsafe.String((*byte)(at), f.size), last)
		default:
			dst = AppendPart(AppendUUID(dst, *(*[16]byte)(at)), "", last)
		}
	}
	return dst
}

// Parse reads the text of a key, if a K can hold it.
func (c Codec[K]) Parse(text string) (key K, ok bool) {
	parts, ok := Split(text, len(c.Fields))
	for i := 0; ok && i < len(c.Fields); i++ {
		f := c.Fields[i]
		switch at := unsafe.Add(unsafe.Pointer(&key), f.offset); f.Type {
		case String:
			*(*string)(at) = parts[i]
		case UUID:
			*(*[16]byte)(at), ok = ParseUUID(parts[i])
		default:
			n, negative, valid := ParseInteger(parts[i])
			f.store(at, n)
			ok = valid && f.load(at) == n && negative == (f.Type == Int && int64(n) < 0)
		}
	}
	return key, ok
}

// Hash hashes key as it is written.
func (c Codec[K]) Hash(key K, seed uint64) uint64 {
	for i := range c.Fields {
		f := &c.Fields[i]
		switch at := unsafe.Add(unsafe.Pointer(&key), f.offset); f.Type {
		case String:
			seed = xxh3.HashStringSeed(*(*string)(at), seed)
		case UUID:
			uuid := (*[16]byte)(at)
			seed = mix(mix(seed^binary.LittleEndian.Uint64(uuid[:])) ^ binary.LittleEndian.Uint64(uuid[8:]))
		default:
			seed = mix(seed ^ f.load(at))
		}
	}
	return seed
}

func mix(n uint64) uint64 {
	high, low := bits.Mul64(n, 0x9e3779b97f4a7c15)
	return high ^ low
}

// Length returns the bytes in key's strings.
func (c Codec[K]) Length(key K) (n int) {
	for _, f := range c.Fields {
		if f.Type == String {
			n += len(*(*string)(unsafe.Add(unsafe.Pointer(&key), f.offset)))
		}
	}
	return n
}

// Own returns a copy of key that pins none of the caller's memory. Its strings
// lie in room, as far as they fit.
func (c Codec[K]) Own(key K, room []byte) K {
	for _, f := range c.Fields {
		if f.Type != String {
			continue
		}
		text := (*string)(unsafe.Add(unsafe.Pointer(&key), f.offset))
		if n := len(*text); n == 0 || n > len(room) {
			*text = strings.Clone(*text)
		} else {
			*text, room = unsafe.String(&room[0], copy(room, *text)), room[n:]
		}
	}
	return key
}

// Bits returns a key that is an integer.
func (c Codec[K]) Bits(key K) uint64 {
	if unsafe.Sizeof(key) == 8 {
		return *(*uint64)(unsafe.Pointer(&key))
	}
	return c.Fields[0].load(unsafe.Pointer(&key))
}

// load returns an integer field, with its sign extended.
func (f *Field) load(at unsafe.Pointer) (n uint64) {
	switch f.size {
	case 8:
		return *(*uint64)(at)
	case 4:
		n = uint64(*(*uint32)(at))
	case 2:
		n = uint64(*(*uint16)(at))
	default:
		n = uint64(*(*uint8)(at))
	}
	if unused := 64 - 8*f.size; f.Type == Int {
		return uint64(int64(n<<unused) >> unused)
	}
	return n
}

func (f *Field) store(at unsafe.Pointer, n uint64) {
	switch f.size {
	case 8:
		*(*uint64)(at) = n
	case 4:
		*(*uint32)(at) = uint32(n)
	case 2:
		*(*uint16)(at) = uint16(n)
	default:
		*(*uint8)(at) = uint8(n)
	}
}
