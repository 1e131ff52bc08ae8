package sqldb

import (
	"errors"
	"net/url"
	"strings"
)

// ParseURL is [url.Parse] for a URL that may hold a password. Its error quotes
// no part of the URL, and it refuses one in which an unescaped character has
// pushed part of the password into another field, from where it would be printed.
func ParseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Opaque != "" || strings.Contains(raw, "#") ||
		strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		return nil, errors.New("the database URL is malformed: write scheme://user:password@host:port/database, " +
			"with any of / ? # @ % or a space in the password or a parameter percent-encoded (# is %23)")
	}
	return u, nil
}

// Redact returns u for a message: with no password, and none of the
// parameters, which may hold one.
func Redact(u *url.URL) string {
	safe := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}
	if u.User != nil {
		safe.User = url.User(u.User.Username())
	}
	return safe.String()
}
