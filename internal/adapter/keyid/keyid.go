// Package keyid turns keys of any [doorlist.Key] type into IDs.
package keyid

import (
	"reflect"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/keytext"
)

// Kind returns the kind of column that holds every K.
func Kind[K doorlist.Key]() doorlist.Kind {
	switch zero := reflect.Zero(reflect.TypeFor[K]()); {
	case zero.CanInt():
		return doorlist.Signed
	case zero.CanUint():
		return doorlist.Unsigned
	}
	return doorlist.Text
}

// Append appends the IDs of keys to ids. A string is its own identity, and
// 16 bytes are the text of a UUID.
func Append[K doorlist.Key](ids []doorlist.ID, keys ...K) []doorlist.ID {
	kind := Kind[K]()
	for i := range keys {
		switch key := reflect.ValueOf(&keys[i]).Elem(); kind {
		case doorlist.Signed:
			ids = append(ids, doorlist.ID{Int: key.Int()})
		case doorlist.Unsigned:
			ids = append(ids, doorlist.ID{Int: int64(key.Uint())})
		default:
			if key.Kind() == reflect.Array {
				ids = append(ids, doorlist.ID{Text: string(keytext.AppendUUID(nil, [16]byte(key.Bytes())))})
				continue
			}
			ids = append(ids, doorlist.ID{Text: key.String()})
		}
	}
	return ids
}
