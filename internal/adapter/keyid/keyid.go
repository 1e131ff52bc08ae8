// Package keyid turns keys of any [doorlist.Key] type into IDs.
package keyid

import (
	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/keytext"
)

// Kind returns the kind of column that holds every K.
func Kind[K doorlist.Key]() doorlist.Kind {
	if kinds := kinds[K](); len(kinds) == 1 {
		return kinds[0]
	}
	return doorlist.Text
}

// Parts returns [doorlist.Table.Parts] for a table that holds every K.
func Parts[K doorlist.Key]() []doorlist.Kind {
	if kinds := kinds[K](); len(kinds) > 1 {
		return kinds
	}
	return nil
}

func kinds[K doorlist.Key]() (kinds []doorlist.Kind) {
	codec, _ := keytext.CodecOf[K]() // a guard refuses such a K
	for _, field := range codec.Fields {
		switch field.Type {
		case keytext.Int:
			kinds = append(kinds, doorlist.Signed)
		case keytext.Uint:
			kinds = append(kinds, doorlist.Unsigned)
		default:
			kinds = append(kinds, doorlist.Text)
		}
	}
	return kinds
}

// Append appends the IDs of keys to ids. A key that is no integer has its text for an identity.
func Append[K doorlist.Key](ids []doorlist.ID, keys ...K) []doorlist.ID {
	codec, _ := keytext.CodecOf[K]()
	integers := Kind[K]() != doorlist.Text
	for _, key := range keys {
		if integers {
			ids = append(ids, doorlist.ID{Int: int64(codec.Bits(key))})
		} else {
			ids = append(ids, doorlist.ID{Text: string(codec.Append(make([]byte, 0, 64), key, 0))})
		}
	}
	return ids
}
