package sqlite

import (
	"regexp"
	"slices"
	"strings"
)

// SQLite changes a row, runs its foreign-key actions, and then its AFTER triggers
// in no defined order. RAISE(IGNORE) in one of those triggers, or FAIL anywhere in
// what they and the actions lead to, keeps the change and skips the rest.

// space is what may stand between two words.
const space = `(?:\s|/\*.*?\*/|--[^\n]*\n)*`

func pattern(words string) *regexp.Regexp {
	return regexp.MustCompile(`(?is)` + strings.ReplaceAll(words, " ", space))
}

var (
	afterEvent = pattern(`\bAFTER\b`)
	ignores    = pattern(`\bRAISE \( IGNORE\b`)
	fails      = pattern(`\b(RAISE \(|OR|CONFLICT) FAIL\b`)
	cascades   = pattern(`\bON (UPDATE|DELETE) (CASCADE|SET)\b`)
)

// interrupters returns the triggers and tables that can leave a change to a table unrecorded.
func (c catalog) interrupters(table string) []object {
	isAfter := func(o object) bool {
		return o.kind == "trigger" && strings.EqualFold(o.table, table) && !isOurTrigger(o) && afterEvent.MatchString(o.sql)
	}
	// Most schemas end here, before the search through all their objects.
	suspects := c.where(func(o object) bool { return slices.Contains(c.failing, o) || isAfter(o) && ignores.MatchString(o.sql) })
	if len(suspects) == 0 {
		return nil
	}
	reached := append(c.where(isAfter), c.cascadedFrom(table)...)
	for i := 0; i < len(reached); i++ {
		for _, next := range c.setOffBy(reached[i]) {
			if !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return slices.DeleteFunc(suspects, func(o object) bool { return !slices.Contains(reached, o) })
}

// setOffBy returns the tables that a trigger writes to, or the triggers and the
// cascades of a table.
func (c catalog) setOffBy(o object) []object {
	if o.kind == "trigger" {
		return c.where(func(target object) bool {
			return target.kind != "trigger" && names(o.sql, `INTO|UPDATE( OR \w+)?|DELETE FROM`, target.name)
		})
	}
	triggers := c.where(func(g object) bool { return g.kind == "trigger" && strings.EqualFold(g.table, o.name) })
	return append(triggers, c.cascadedFrom(o.name)...)
}

func (c catalog) cascadedFrom(table string) []object {
	return c.where(func(o object) bool { return cascades.MatchString(o.sql) && names(o.sql, "REFERENCES", table) })
}

// names reports whether sql has one of keywords before a table's name. It errs towards yes.
func names(sql, keywords, table string) bool {
	plain := table[:strings.IndexAny(table+`"`, "\"'`")] // quotes would be doubled
	end := ""
	if plain == table {
		end = `(\W|$)`
	}
	return strings.Contains(strings.ToLower(sql), strings.ToLower(plain)) &&
		pattern(`\b(`+keywords+") [\"'`[]?"+strings.ReplaceAll(regexp.QuoteMeta(plain), " ", `\x20`)+end).MatchString(sql)
}
