package filterstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var writeGolden = flag.Bool("write-golden", false, "write the sample data folder of the current format")

// fill leaves a snapshot, and a log with every kind of record.
func fill(t testing.TB, s *Store) {
	must(t, update(s, add("old", "a", "b", "c", "d", "e")))
	must(t, s.checkpoint())
	must(t, update(s, add("gone", "x")))
	must(t, update(s, func(tx *Tx) error {
		return errors.Join(remove("gone")(tx), tx.Rename("old", "k"), tx.Expire("k", 1<<50), add("k", "a", "f")(tx))
	}))
}

func TestGoldenFolder(t *testing.T) {
	const golden = "testdata/v1"
	if *writeGolden {
		must(t, os.RemoveAll(golden))
		fill(t, open(t, golden))
		must(t, os.Remove(golden+"/lock"))
	}
	s := open(t, image(t, golden))
	for item := range strings.FieldsSeq("a b c d e f x") {
		if has(s, "k", item) != (item != "x") {
			t.Errorf("wrong answer for %q", item)
		}
	}
	v := s.View()
	defer v.End()
	if info := v.Filter("k").Info(); v.Len() != 1 || v.Expiry("k") != 1<<50 || info.Items != 6 || info.Stages != 2 || info.Capacity != 12 {
		t.Errorf("%d filters; k is %+v", v.Len(), info)
	}
}

func TestTornLastRecordIsDropped(t *testing.T) {
	s := open(t, t.TempDir())
	must(t, update(s, add("k", "saved")))
	whole := int(s.log.size)
	must(t, update(s, func(tx *Tx) error { return errors.Join(remove("k")(tx), add("j")(tx)) }))
	log := read(t, logPath(s.config.Dir, 1))

	for cut := whole; cut < len(log); cut++ {
		dir := t.TempDir()
		write(t, logPath(dir, 1), slices.Concat(log[:cut], make([]byte, cut%2*4096))) // a power cut can leave zeros
		if cut%3 == 0 {
			write(t, logPath(dir, 2), nil) // a checkpoint had begun
		}
		torn := open(t, dir)
		must(t, update(torn, add("k", "later")))
		must(t, torn.Close())
		if again := open(t, dir); !has(again, "k", "saved") || !has(again, "k", "later") {
			t.Fatalf("cut at %d: %s", cut, summary(again))
		}
	}
}

func TestDamageIsReportedAndLeftAlone(t *testing.T) {
	s := open(t, t.TempDir())
	fill(t, s)
	dir := image(t, s.config.Dir)
	expectDamage := func(what string, args ...any) {
		t.Helper()
		if _, err := tryOpen(t, Config{Dir: dir}); !errors.Is(err, errDamaged) {
			t.Fatalf("%s %v: got %v", what, args, err)
		}
	}
	for _, path := range []string{filepath.Join(dir, snapshotName), logPath(dir, 2)} {
		sound := read(t, path)
		for i := range sound {
			flipped := slices.Clone(sound)
			flipped[i] ^= 1 << (i % 8)
			write(t, path, flipped)
			if expectDamage("a flipped bit", path, i); !bytes.Equal(read(t, path), flipped) {
				t.Fatal("a damaged file was changed")
			}
		}
		must(t, os.Remove(path))
		expectDamage("a missing file", path)
		write(t, path, sound)
	}

	log := read(t, logPath(dir, 2))
	write(t, logPath(dir, 2), log[:len(log)-1])
	write(t, logPath(dir, 3), log)
	expectDamage("a torn log that is not the last")

	snapshot := read(t, filepath.Join(dir, snapshotName))
	dir = image(t, s.config.Dir)
	for size := range snapshot {
		write(t, filepath.Join(dir, snapshotName), snapshot[:size])
		expectDamage("a short snapshot", size)
	}
}

func TestNewerFormatIsNotCalledDamage(t *testing.T) {
	e := beginFrame(nil)
	frame, dir := e.endFrame(), t.TempDir()
	frame[3] = dumpVersion + 1
	binary.LittleEndian.PutUint32(frame[12:], checksum(frame[:12]))
	write(t, logPath(dir, 1), frame)
	if _, err := tryOpen(t, Config{Dir: dir}); err == nil || errors.Is(err, errDamaged) || !strings.Contains(err.Error(), "format 3") {
		t.Fatalf("got %v", err)
	}
}

func FuzzReadFrame(f *testing.F) {
	e := beginFrame(nil)
	f.Add(e.record(opAdd, "item").endFrame())
	f.Fuzz(func(t *testing.T, data []byte) {
		if payload, err := readFrame(bytes.NewReader(data), int64(len(data))); err == nil {
			e := beginFrame(nil)
			e.bytes, e.hasDump = append(e.bytes, payload...), data[3] == dumpVersion
			if !bytes.HasPrefix(data, e.endFrame()) {
				t.Fatalf("%q is not the frame of %q", data, payload)
			}
		}
	})
}
