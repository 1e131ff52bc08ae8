package config

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

// Tokens returns the tokens for reading and for administering; either may be
// empty. No flag holds one, since every user of the machine can read flags.
func (c Config) Tokens() (read, admin string, err error) {
	if read, err = token("DOORLIST_TOKEN", c.TokenFile); err != nil {
		return "", "", err
	}
	admin, err = token("DOORLIST_ADMIN_TOKEN", c.AdminTokenFile)
	return read, admin, err
}

func token(variable, path string) (string, error) {
	text, origin := os.Getenv(variable), variable
	switch {
	case text != "" && path != "":
		return "", fmt.Errorf("both %s and the token file %s are given: remove one", variable, path)
	case text == "" && path == "":
		return "", nil
	case path != "":
		content, err := readText(path)
		if err != nil {
			return "", fmt.Errorf("read the token: %w", err)
		}
		text, origin = string(content), path
	}
	text = strings.TrimSpace(text)
	if err := checkToken(text); err != nil {
		return "", fmt.Errorf(`read the token in %s: %w; "openssl rand -hex 32" makes a good one`, origin, err)
	}
	return text, nil
}

// checkToken refuses a token that some client could not send as it is.
func checkToken(token string) error {
	switch {
	case token == "":
		return errors.New("it is empty")
	case len(token) > 512:
		return errors.New("it is over 512 bytes long")
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }):
		return errors.New("it must be one word of printable ASCII, with no quotes")
	}
	return nil
}
