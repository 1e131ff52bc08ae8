package cli

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/bloom/guava"
)

// formatFlags are the flags that choose between doorlist's files and Guava's.
type formatFlags struct{ format, funnel string }

func (f *formatFlags) addFormat(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.format, "format", "doorlist", "file `format`: doorlist or guava")
}

func (f *formatFlags) addFunnel(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.funnel, "funnel", "", "the Guava `funnel` that Java uses: string, chars, long or int")
}

func (f *formatFlags) isGuava() (bool, error) {
	if f.format != "doorlist" && f.format != "guava" {
		return false, fmt.Errorf("--format %q is unknown: use doorlist or guava", f.format)
	}
	return f.format == "guava", nil
}

// A textFunnel is a Guava funnel for keys that are written as text.
type textFunnel struct {
	validate func(key []byte) error // may be nil
	hash     guava.Funnel[[]byte]   // for valid keys
}

// resolve returns the chosen funnel, whose hash is nil for doorlist's format.
func (f *formatFlags) resolve() (textFunnel, error) {
	isGuava, err := f.isGuava()
	switch {
	case err != nil:
		return textFunnel{}, err
	case !isGuava && f.funnel != "":
		return textFunnel{}, errors.New("--funnel is for Guava's files: pass --format guava too")
	case !isGuava:
		return textFunnel{}, nil
	}
	switch f.funnel {
	case "string":
		return textFunnel{nil, func(key []byte) (uint64, uint64) { return guava.String(string(key)) }}, nil
	case "chars":
		return textFunnel{validateUTF8, func(key []byte) (uint64, uint64) { return guava.Chars(string(key)) }}, nil
	case "long":
		return textFunnel{validateSigned(64), func(key []byte) (uint64, uint64) { return guava.Long(integerKey(key)) }}, nil
	case "int":
		return textFunnel{validateSigned(32), func(key []byte) (uint64, uint64) { return guava.Int(int32(integerKey(key))) }}, nil
	default:
		return textFunnel{}, errors.New("a Guava file does not record its funnel, and the wrong one finds no key: pass --funnel string, chars, long or int, as the Java code has it")
	}
}

func validateUTF8(key []byte) error {
	if !utf8.Valid(key) {
		return fmt.Errorf("%.60q is not valid UTF-8", key)
	}
	return nil
}

func validateSigned(bits int) func(key []byte) error {
	return func(key []byte) error {
		if _, err := strconv.ParseInt(string(key), 10, bits); err != nil {
			return fmt.Errorf("%.60q is not a %d-bit integer in decimal; if it is a header, name it with --column", key, bits)
		}
		return nil
	}
}

// validateInteger allows the keys of int64 and of uint64.
func validateInteger(key []byte) error {
	if _, err := strconv.ParseUint(string(key), 10, 64); err == nil {
		return nil
	}
	return validateSigned(64)(key)
}

// integerKey returns the bits of a key that validateInteger allows.
func integerKey(key []byte) int64 {
	if n, err := strconv.ParseInt(string(key), 10, 64); err == nil {
		return n
	}
	n, _ := strconv.ParseUint(string(key), 10, 64)
	return int64(n)
}

// A filterFile is a filter of either format.
type filterFile interface {
	io.WriterTo
	Size() uint64
	Count() uint64
	Fill() float64
	Rate() float64
}

// readFilterFile reads a file in doorlist's format.
func readFilterFile(path string) (bloom.Set, error) {
	set, err := bloom.ReadFile(path)
	if errors.Is(err, bloom.ErrCorrupt) {
		return nil, fmt.Errorf("%w; build or copy it again, or pass --format guava if Guava wrote it", err)
	}
	return set, err
}
