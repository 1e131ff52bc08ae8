package keyset

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/doorlist-go/doorlist/bloom"
)

// A header precedes the files of a set's bitmap and Bloom filter.
type header struct {
	Bitmap, Bloom    bool
	Scanned, Deleted uint64
}

// Write writes a set that has every key added before the call. Adds may go on.
func (f *Set) Write(w io.Writer) error {
	b := f.bloom.Load()
	h := header{Bitmap: f.bitmap != nil, Bloom: b != nil, Scanned: f.Scanned, Deleted: f.Deleted.Load()}
	err := binary.Write(w, binary.LittleEndian, h)
	if err == nil && h.Bitmap {
		_, err = f.bitmap.WriteTo(w)
	}
	if err == nil && h.Bloom {
		_, err = b.WriteTo(w)
	}
	return err
}

// Read reads what [Set.Write] wrote.
func Read(r io.Reader) (*Set, error) {
	var h header
	err := binary.Read(r, binary.LittleEndian, &h)
	if err == nil && !h.Bitmap && !h.Bloom {
		err = errors.New("the set has no filter")
	}
	f := &Set{Scanned: h.Scanned}
	f.Deleted.Store(h.Deleted)
	if err == nil && h.Bitmap {
		f.bitmap = bloom.NewBitmap()
		_, err = f.bitmap.ReadFrom(r)
	}
	if err == nil && h.Bloom {
		f.bloom.Store(new(bloom.Scalable))
		_, err = f.bloom.Load().ReadFrom(r)
	}
	return f, err
}
