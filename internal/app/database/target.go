package database

import (
	"cmp"
	"errors"
	"fmt"
)

// A Target is a database that has yet to be opened. Its URL may hold a password.
type Target struct {
	URL  string
	Feed FeedKind
}

// NewTarget spells out the default feed, so that equal targets compare equal.
func NewTarget(url string, feed FeedKind) Target {
	if kindOf(url) == "sqlite" {
		return Target{url, cmp.Or(feed, Triggers)}
	}
	return Target{url, cmp.Or(feed, Log)}
}

// Validate says why no kind of database could open t, or returns nil.
func (t Target) Validate() error {
	switch kind := kindOf(t.URL); {
	case kind == "":
		return errors.New("the database URL must be mysql://user:password@host:port/database, postgres://user:password@host:port/database or sqlite:PATH")
	case kind == "sqlite" && t.Feed == Log:
		return errors.New("SQLite has no log that can be followed: leave out --feed log")
	}
	return t.Feed.Validate()
}

// Validate says why f is no feed, or returns nil.
func (f FeedKind) Validate() error {
	if f != "" && f != Log && f != Triggers {
		return fmt.Errorf("the feed is %q: it must be log or triggers", string(f))
	}
	return nil
}
