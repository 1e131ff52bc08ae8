package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// A recorder is a set of triggers that records the columns of some keys of a table, in
// one entry for each row written. Set-up leaves a table one, but may find several.
type recorder struct {
	*table
	keys    [][]string  // each sorted
	columns []keyColumn // those of all the keys, sorted by name
}

// newRecorder leaves out the keys that the table no longer has, or that are unfit.
func (t *table) newRecorder(ctx context.Context, tx *sql.Tx, keys [][]string) (recorder, error) {
	r := recorder{table: t}
	for _, key := range keys {
		key = slices.Sorted(slices.Values(key))
		columns, err := t.judgeColumns(ctx, tx, key)
		if _, unfit := errors.AsType[*unfitError](err); unfit {
			continue
		} else if err != nil {
			return r, err
		}
		r.keys, r.columns = append(r.keys, key), append(r.columns, columns...)
	}
	slices.SortFunc(r.keys, slices.Compare)
	slices.SortFunc(r.columns, func(a, b keyColumn) int { return strings.Compare(a.name, b.name) })
	r.keys, r.columns = slices.CompactFunc(r.keys, slices.Equal), slices.Compact(r.columns)
	return r, nil
}

func (r recorder) label() string { return label(r.Table, r.keys) }

var (
	ourTriggerName = regexp.MustCompile(`^doorlist_[0-9a-f]{12}_[a-z_]+$`)
	recordedLabel  = regexp.MustCompile(regexp.QuoteMeta(record) + `SELECT '((?:[^']|'')*)'`)
)

func isOurTrigger(o object) bool { return o.kind == "trigger" && ourTriggerName.MatchString(o.name) }

// recordedBy returns the keys for which one of our triggers was installed.
func recordedBy(trigger object) [][]string {
	match := recordedLabel.FindStringSubmatch(trigger.sql)
	if match == nil {
		return nil
	}
	return labelKeys(strings.ReplaceAll(match[1], "''", "'"))
}

// ourTriggers returns those that are on a table, or were before it was swapped for another.
func (c catalog) ourTriggers(table string) []object {
	labelStart := record + "SELECT '" + strings.ReplaceAll(name(table), "'", "''") + "."
	return c.where(func(o object) bool {
		return (strings.EqualFold(o.table, table) || strings.Contains(o.sql, labelStart)) && isOurTrigger(o)
	})
}

// findRecorder returns a recorder of the lookup's key, and whether it is installed. If it
// is not, it has every other key that the table's triggers record too.
func (l *lookup) findRecorder(ctx context.Context, tx *sql.Tx, c catalog) (_ recorder, installed bool, _ error) {
	key := slices.Sorted(slices.Values(columnNames(l.key)))
	hasKey := func(keys [][]string) bool {
		return slices.ContainsFunc(keys, func(other []string) bool { return slices.Equal(other, key) })
	}
	all := [][]string{key}
	for _, o := range c.ourTriggers(l.Table) {
		if !strings.HasSuffix(o.name, "_insert") { // each recorder has one
			continue
		}
		keys := recordedBy(o)
		if all = append(all, keys...); !hasKey(keys) {
			continue
		}
		if r, err := l.newRecorder(ctx, tx, keys); err != nil || c.hasAll(r.triggers()) && !c.hasMoreThan(r) {
			return r, true, err
		}
	}
	r, err := l.newRecorder(ctx, tx, all)
	return r, false, err
}

// hasMoreThan reports whether a recorder has triggers left from an index that is gone.
func (c catalog) hasMoreThan(r recorder) bool {
	prefix := triggerPrefix(r.label())
	return len(c.where(func(o object) bool { return strings.HasPrefix(o.name, prefix) && isOurTrigger(o) })) > len(r.triggers())
}
