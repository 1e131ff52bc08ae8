package postgres

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/keytext"
)

// appendID appends the ID of a stored key, given the server's text of its columns.
// An unjudged key has none and needs none: no judged key is equal to it.
func (t *table) appendID(ids []doorlist.ID, texts []string) ([]doorlist.ID, error) {
	var parts [keytext.MaxParts]doorlist.ID
	for i, part := range t.key {
		var err error
		switch parts[i], err = part.id(texts[i]); {
		case errors.Is(err, doorlist.ErrUnjudged), errors.Is(err, errNoSpelling):
			return ids, nil
		case err != nil:
			return ids, err
		}
	}
	return append(ids, t.types.Join(parts[:len(t.key)])), nil
}

func (p *keyPart) id(text string) (id doorlist.ID, err error) {
	key, err := p.spell(text)
	switch {
	case err != nil:
	case p.Kind == doorlist.Signed:
		id.Int, err = strconv.ParseInt(key, 10, 64)
	case p.Identify == nil:
		id.Text = key
	default:
		var identity []byte
		identity, err = p.Identify(nil, key)
		if id.Text = key; key != string(identity) {
			id.Text = string(identity)
		}
	}
	return id, err
}

var (
	errNotText    = fmt.Errorf("%w: it must be UTF-8 with no NUL", doorlist.ErrInvalidKey)
	errNotBoolean = fmt.Errorf("%w: it must be true or false", doorlist.ErrInvalidKey)
	errNotDigits  = fmt.Errorf("%w: it must be a plain decimal integer", doorlist.ErrInvalidKey)
	errNotUUID    = fmt.Errorf("%w: it must be a UUID", doorlist.ErrInvalidKey)
)

func validText(key string) error {
	if !utf8.ValidString(key) || strings.IndexByte(key, 0) >= 0 {
		return errNotText
	}
	return nil
}

func identifyText(dst []byte, key string) ([]byte, error) {
	return append(dst, key...), validText(key)
}

func identifyBoolean(dst []byte, key string) ([]byte, error) {
	if key != "true" && key != "false" {
		return dst, errNotBoolean
	}
	return append(dst, key...), nil
}

// identifyDigits reads an integer of any size that numeric allows, as the server prints it.
func identifyDigits(dst []byte, key string) ([]byte, error) {
	const mostDigits = 2000
	digits := strings.TrimPrefix(key, "-")
	if digits == "" || len(digits) > mostDigits || digits[0] == '0' && key != "0" || strings.Trim(digits, "0123456789") != "" {
		return dst, errNotDigits
	}
	return append(dst, key...), nil
}

// canonicalUUID reports whether a valid UUID is spelled as the server prints it.
func canonicalUUID(key string) bool {
	return len(key) == 36 && key[8] == '-' && key[13] == '-' && key[18] == '-' && key[23] == '-' && !strings.ContainsAny(key, "ABCDEF")
}

// identifyUUID reads the spellings that the server does: either case, optional
// braces, and an optional hyphen between any two groups of four digits.
func identifyUUID(dst []byte, key string) ([]byte, error) {
	if strings.HasPrefix(key, "{") && strings.HasSuffix(key, "}") {
		key = key[1 : len(key)-1]
	}
	for group := range 8 {
		if group > 0 {
			key = strings.TrimPrefix(key, "-")
		}
		if len(key) < 4 {
			return dst, errNotUUID
		}
		var err error
		if dst, err = hex.AppendDecode(dst, []byte(key[:4])); err != nil {
			return dst, errNotUUID
		}
		key = key[4:]
	}
	if key != "" {
		return dst, errNotUUID
	}
	return dst, nil
}
