package filterstore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// A frame is a checksummed run of bytes:
//
//	"DLS" version | length (8) | header's CRC-32C (4) | payload | its CRC-32C (4) | '\n'
//
// The length has a checksum of its own, so that a damaged length is not taken
// for a frame that a crash cut short. The last byte is never zero, so that the
// zeros which a power cut can leave at the end of a file are not part of one.
const (
	frameMagic  = "DLS"
	headerSize  = 16
	trailerSize = 5
)

// A frame has the first version that can hold it, so a folder into which no dump
// was loaded can still be read by a doorlist that knows only the first.
const firstVersion, dumpVersion = 1, 2

var errTorn = errors.New("the file ends inside a record")

func checksum(p []byte) uint32 { return crc32.Checksum(p, crc32.MakeTable(crc32.Castagnoli)) }

// beginFrame returns an encoder that reuses buf, and leaves room for the header.
func beginFrame(buf []byte) encoder {
	return encoder{bytes: append(buf[:0], make([]byte, headerSize)...)}
}

func (e *encoder) empty() bool { return len(e.bytes) == headerSize }

// endFrame completes the frame and returns it.
func (e *encoder) endFrame() []byte {
	header, payload := e.bytes[:headerSize], e.bytes[headerSize:]
	copy(header, frameMagic)
	header[3] = firstVersion
	if e.hasDump {
		header[3] = dumpVersion
	}
	binary.LittleEndian.PutUint64(header[4:], uint64(len(payload)))
	binary.LittleEndian.PutUint32(header[12:], checksum(header[:12]))
	e.bytes = append(binary.LittleEndian.AppendUint32(e.bytes, checksum(payload)), '\n')
	return e.bytes
}

// readFrame returns the payload of the next frame of r, which has at most left bytes.
func readFrame(r io.Reader, left int64) ([]byte, error) {
	if left < headerSize+trailerSize {
		return nil, errTorn
	}
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint64(header[4:])
	switch {
	case string(header[:3]) != frameMagic || binary.LittleEndian.Uint32(header[12:]) != checksum(header[:12]):
		return nil, errors.New("a record's header fails its checksum")
	case header[3] != firstVersion && header[3] != dumpVersion:
		return nil, versionError(header[3])
	case length > uint64(left-headerSize-trailerSize):
		return nil, errTorn
	}
	body := make([]byte, length+trailerSize)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil, err
	}
	payload, trailer := body[:length], body[length:]
	if binary.LittleEndian.Uint32(trailer) != checksum(payload) || trailer[4] != '\n' {
		return nil, errors.New("a record fails its checksum")
	}
	return payload, nil
}

type versionError byte

func (v versionError) Error() string {
	return fmt.Sprintf("it is in format %d and this doorlist reads formats up to %d: use the version that wrote it", byte(v), dumpVersion)
}
