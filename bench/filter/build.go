package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	classic "github.com/bits-and-blooms/bloom/v3"

	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/bloom"
)

// build times the binary, from its start to its exit, against a loop that is
// told the number of lines. Both write their filter and sync it.
func build(r *report.Report) error {
	const name, lines = "filter build, 1e7 lines", 10 * sample
	if !r.Wants(name) {
		return nil
	}
	dir, err := os.MkdirTemp("", "doorlist-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary, keys, output := filepath.Join(dir, "doorlist"), filepath.Join(dir, "keys.txt"), filepath.Join(dir, "keys.filter")
	compile := exec.Command("go", "build", "-o", binary, "./cmd/doorlist")
	compile.Dir = ".." // from the bench module to the root one
	if err := errors.Join(run(compile), writeKeys(keys, lines)); err != nil {
		return err
	}

	last := texts.keys(lines-sample, sample)
	ours := func() (float64, error) {
		var err error
		ns := wallPerKey(lines, func() { err = run(exec.Command(binary, "filter", "build", "-o", output, keys)) })
		if err != nil {
			return 0, err
		}
		set, err := bloom.ReadFile(output)
		if err != nil {
			return 0, err
		}
		return ns, allFound.check(texts.has(set.(*bloom.Filter), last), sample)
	}
	theirs := func() (float64, error) {
		var f *classic.BloomFilter
		var err error
		ns := wallPerKey(lines, func() {
			f = classic.NewWithEstimates(lines, rate)
			err = scanInto(f, keys)
			file := bytes.NewBuffer(make([]byte, 0, f.Cap()/8+64)) // its own writes are small
			_, encodeErr := f.WriteTo(file)
			err = errors.Join(err, encodeErr, bloom.WriteFile(output, file))
		})
		return ns, errors.Join(err, allFound.check(texts.classicHas(f, last), sample))
	}
	return race(r, name, ours, peer{classicName, theirs, report.Faster(3)})
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w: %s", cmd, err, output)
	}
	return nil
}

func writeKeys(path string, n int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	for from := 0; from < n && err == nil; from += sample {
		_, err = file.WriteString(strings.Join(texts.keys(from, sample), "\n") + "\n")
	}
	return errors.Join(err, file.Sync(), file.Close())
}

func scanInto(f *classic.BloomFilter, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 64<<10), 1<<20)
	for lines.Scan() {
		f.Add(lines.Bytes())
	}
	return lines.Err()
}
