package rediscache

import (
	"errors"

	"github.com/doorlist-go/doorlist"
)

// In a table whose keys have several spellings, a value begins with the length and
// the bytes of its [doorlist.Shared.Spelling]. A marker has no room for one, so
// only those of exact spellings are stored.

var errNoSpelling = errors.New("the entry is cut short")

func (m *member[V]) encode(entry doorlist.Shared[V]) ([]byte, error) {
	data, err := m.codec.Marshal(entry.Value)
	if m.spelled {
		data = append(append([]byte{byte(len(entry.Spelling))}, entry.Spelling...), data...)
	}
	return data, err
}

func (m *member[V]) decode(data string, into *doorlist.Shared[V]) (err error) {
	if m.spelled {
		if data == "" || len(data) <= int(data[0]) {
			return errNoSpelling
		}
		end := 1 + int(data[0])
		into.Spelling, data = data[1:end], data[end:]
	}
	into.Value, err = m.codec.Unmarshal([]byte(data))
	return err
}

func (m *member[V]) markerSpelling() string {
	if m.spelled {
		return doorlist.ExactSpelling
	}
	return ""
}
