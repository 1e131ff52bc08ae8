package httpapi

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/doorlist-go/doorlist"
)

// The routes that have a key in their path.
const (
	rowsRoute   = "rows"
	existsRoute = "exists"
)

var errUnstarted = errors.New("the table is starting")

// A keyPath is /v1/tables/TABLE/ROUTE/REST.
type keyPath struct {
	table, route, rest string
	escaped            bool // the parts are still percent-encoded
}

func splitKeyPath(u *url.URL) (p keyPath, ok bool) {
	path := u.Path
	if p.escaped = u.RawPath != ""; p.escaped { // only then can it hold an escaped slash
		path = u.RawPath
	}
	if path, ok = strings.CutPrefix(path, "/v1/tables/"); !ok {
		return p, false
	}
	p.table, path, _ = strings.Cut(path, "/")
	p.route, p.rest, ok = strings.Cut(path, "/")
	return p, ok && (p.route == rowsRoute || p.route == existsRoute)
}

func (p keyPath) unescape(part string) string {
	if p.escaped {
		part, _ = url.PathUnescape(part) // the server has unescaped the whole path once, so its parts are valid
	}
	return part
}

// key reads a key of n columns, or of a number that is not known yet if n is 0.
// Slashes separate its parts, and the last part is all the rest.
func (p keyPath) key(n int) (string, error) {
	switch n {
	case 0:
		return "", errUnstarted
	case 1:
		return p.unescape(p.rest), nil
	}
	parts := strings.SplitN(p.rest, "/", n)
	if len(parts) < n {
		return "", fmt.Errorf("%w: it has %d columns: give a part for each, with slashes between them", doorlist.ErrInvalidKey, n)
	}
	for i, part := range parts {
		parts[i] = p.unescape(part)
	}
	return doorlist.JoinKey(parts...), nil
}
