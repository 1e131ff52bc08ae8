package postgres

import (
	"context"
	"fmt"
	"unicode/utf8"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A caseMap is the server's lower(), by which citext compares too. It depends on
// a collation and on the server's libraries, so it is read, not assumed.
type caseMap struct {
	server *server
	ascii  [utf8.RuneSelf]string
	other  map[rune]string
	// finalSigma is set if the lower case of Σ depends on its place in a word.
	finalSigma bool
	// dottedI is set if that of I depends on the accents after it.
	dottedI bool
}

// learnCases reads the server's map once for each collation, since that takes it some 50 ms.
func (db *DB) learnCases(ctx context.Context, p *keyPart, collation string) error {
	known, _ := db.cases.Load(collation)
	cases, _ := known.(*caseMap)
	if on := db.server.Load(); cases == nil || cases.server != on {
		cases = &caseMap{server: on, other: map[rune]string{}}
		if err := cases.read(ctx, db, collation); err != nil {
			return fmt.Errorf("reading how the server folds case: %w", err)
		}
		db.cases.Store(collation, cases)
	}
	if cases.dottedI {
		p.leaveToServer("in its locale the lower case of a letter depends on the accents after it")
	} else {
		p.Identify, p.Exact, p.Fingerprint = cases.identify, cases.isLower, "lower "+collation
	}
	return nil
}

func (c *caseMap) read(ctx context.Context, db *DB, collation string) error {
	// Beside Σ, Unicode's SpecialCasing.txt has rules that look at a letter's
	// neighbours only for Turkish, Azeri and Lithuanian, all of which affect I.
	err := db.control.QueryRowContext(ctx, `
		SELECT lower(a || sigma) <> lower(a) || lower(sigma),
			lower(i || U&'\0307') <> lower(i) || U&'\0307' OR lower(i || U&'\0300') <> lower(i) || U&'\0300'
		FROM (SELECT 'A'::text COLLATE `+collation+`, 'I'::text COLLATE `+collation+`, U&'\03A3'::text COLLATE `+collation+`) letters(a, i, sigma)`,
	).Scan(&c.finalSigma, &c.dottedI)
	if err != nil || c.dottedI {
		return err
	}

	type mapping struct {
		from rune
		to   string
	}
	// Letters that have case all lie in the first two planes.
	mappings, err := sqldb.Collect(ctx, db.control, func(m *mapping) []any { return []any{&m.from, &m.to} }, `
		SELECT c, lower(chr(c) COLLATE `+collation+`) FROM generate_series(1, x'1FFFF'::int) c
		WHERE CASE WHEN c NOT BETWEEN x'D800'::int AND x'DFFF'::int THEN c < 128 OR lower(chr(c) COLLATE `+collation+`) <> chr(c) END`)
	for _, m := range mappings {
		if m.from < utf8.RuneSelf {
			c.ascii[m.from] = m.to
		} else {
			c.other[m.from] = m.to
		}
	}
	return err
}

// isLower reports whether a key is its own identity.
func (c *caseMap) isLower(key string) bool {
	for i, r := range key {
		if r < utf8.RuneSelf && c.ascii[r] != key[i:i+1] || r >= utf8.RuneSelf && c.other[r] != "" {
			return false
		}
	}
	return true
}

func (c *caseMap) identify(dst []byte, key string) ([]byte, error) {
	if err := validText(key); err != nil {
		return dst, err
	}
	for _, r := range key {
		if r < utf8.RuneSelf {
			dst = append(dst, c.ascii[r]...)
		} else if c.finalSigma && (r == 'Σ' || r == 'σ' || r == 'ς') {
			// All three, so that whatever equals an unjudged key is unjudged too.
			return dst, doorlist.ErrUnjudged
		} else if lower, ok := c.other[r]; ok {
			dst = append(dst, lower...)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst, nil
}
