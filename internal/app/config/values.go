package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/doorlist-go/doorlist"
)

// These types refuse what YAML or a parser would otherwise guess at: a number
// with no unit, an octal-looking integer, a fraction.

// A Duration is written with a unit: 250ms, 30s, 1h30m.
type Duration time.Duration

// UnmarshalYAML reads a Duration.
func (d *Duration) UnmarshalYAML(node *yaml.Node) error {
	return fromNode(node, func(text string) error {
		parsed, err := time.ParseDuration(text)
		if err != nil || parsed < 0 {
			return errors.New("write a duration with its unit, such as 250ms, 30s, 15m or 24h")
		}
		*d = Duration(parsed)
		return nil
	})
}

// A Lifetime is a [Duration] above zero, or "forever".
type Lifetime time.Duration

// UnmarshalYAML reads a Lifetime.
func (l *Lifetime) UnmarshalYAML(node *yaml.Node) error {
	return fromNode(node, func(text string) error {
		parsed, err := time.ParseDuration(text)
		if text == "forever" {
			parsed = doorlist.NoExpiry
		} else if err != nil || parsed <= 0 {
			return errors.New(`write a duration above zero with its unit, such as 30s, 15m or 24h, or "forever"`)
		}
		*l = Lifetime(parsed)
		return nil
	})
}

// An Integer is written in plain decimal.
type Integer int64

// UnmarshalYAML reads an Integer.
func (n *Integer) UnmarshalYAML(node *yaml.Node) error {
	return fromNode(node, func(text string) error {
		parsed, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return errors.New("write a whole number in plain digits, of at most 64 bits")
		}
		*n = Integer(parsed)
		return nil
	})
}

// A Key is its columns, joined by "+". The file may also give them as a list.
type Key string

// UnmarshalYAML reads a Key.
func (k *Key) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.SequenceNode {
		return node.Decode((*string)(k))
	}
	var columns []string
	if err := node.Decode(&columns); err != nil {
		return err
	}
	if len(columns) == 0 || len(columns) < len(node.Content) || slices.Contains(columns, "") {
		return fmt.Errorf("line %d: a key is a column, or a list of them such as [tenant_id, sku]", node.Line)
	}
	*k = Key(strings.Join(columns, "+"))
	return nil
}

// A Size is a number of bytes, written with a unit: 512MiB, 2GB.
type Size int64

// UnmarshalYAML reads a Size.
func (s *Size) UnmarshalYAML(node *yaml.Node) error { return fromNode(node, s.Set) }

// Set reads a Size from a flag.
func (s *Size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	hasUnit := strings.TrimRight(text, "0123456789.") == text
	if err != nil || !hasUnit || strings.Contains(text, ",") || bytes == 0 || bytes > math.MaxInt64 {
		return errors.New("write a size above zero with its unit, such as 64MiB or 1.5GB")
	}
	*s = Size(bytes)
	return nil
}

func (s *Size) String() string { return humanize.IBytes(uint64(*s)) }

// Type names the value in a flag's help.
func (*Size) Type() string { return "size" }

func fromNode(node *yaml.Node, set func(text string) error) error {
	if err := set(node.Value); err != nil {
		return fmt.Errorf("line %d: cannot use %q: %w", node.Line, node.Value, err)
	}
	return nil
}
