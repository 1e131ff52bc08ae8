// Package access decides what a client of the server may do.
package access

import (
	"crypto/sha256"
	"crypto/subtle"
)

// A Role is what a client may do. Each includes those before it.
type Role uint8

// The roles.
const (
	Nobody Role = iota
	Reader      // looks up keys and reads statistics
	Admin       // also starts rebuilds and changes filters
)

// Tokens are the server's secrets. The zero Tokens makes everyone an [Admin].
type Tokens struct {
	grants []grant
}

// A grant keeps a digest, so that a comparison does not leak the token's length.
type grant struct {
	digest [sha256.Size]byte
	role   Role
}

// NewTokens returns the tokens for reading and for administering. Either may be
// empty; if only one is given, it does both.
func NewTokens(read, admin string) Tokens {
	if admin == "" {
		read, admin = "", read
	}
	var t Tokens
	if read != "" {
		t.grants = append(t.grants, grant{sha256.Sum256([]byte(read)), Reader})
	}
	if admin != "" {
		t.grants = append(t.grants, grant{sha256.Sum256([]byte(admin)), Admin})
	}
	return t
}

// Required reports whether clients must present a token.
func (t Tokens) Required() bool { return len(t.grants) > 0 }

// Role returns the role of a client that presents token, which is empty if it
// has presented none. The time it takes tells nothing about the real tokens.
func (t Tokens) Role(token string) Role {
	if !t.Required() {
		return Admin
	}
	role, digest := Nobody, sha256.Sum256([]byte(token))
	for _, g := range t.grants {
		if subtle.ConstantTimeCompare(digest[:], g.digest[:]) == 1 {
			role = g.role
		}
	}
	return role
}
