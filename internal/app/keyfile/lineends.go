package keyfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// withLineFeeds returns text with LF for CR if most of its first lines end in a
// lone CR. In any other file a lone CR is part of a line.
func withLineFeeds(text io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(text, maxRecord)
	var start []byte
	var err error
	// An ordinary first line settles it, so that someone typing gets an answer.
	for searched := 0; err == nil; searched = len(start) {
		_, err = buffered.Peek(searched + 1)
		start, _ = buffered.Peek(buffered.Buffered())
		if end := bytes.IndexByte(start[searched:], '\n'); end >= 0 {
			if loneReturns(start[:searched+end+1]) > 0 {
				start, err = buffered.Peek(maxRecord)
				break
			}
			return buffered, nil
		}
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
		return nil, err
	case loneReturns(start) > bytes.Count(start, []byte{'\n'}):
		return &returnsAsFeeds{text: buffered}, nil
	}
	return buffered, nil
}

func loneReturns(text []byte) int {
	return bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n"))
}

type returnsAsFeeds struct{ text io.Reader }

func (r *returnsAsFeeds) Read(p []byte) (int, error) {
	n, err := r.text.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}
