package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	sqldriver "github.com/go-sql-driver/mysql"

	"github.com/doorlist-go/doorlist"
)

// checkDecodable refuses the columns that would make a row unreadable.
func checkDecodable(t *table) error {
	for _, c := range t.columns {
		if strings.Contains(c.fullType, "COMPRESSED*/") || strings.Contains(c.fullType, "/* mariadb-5.3 */") {
			return problem{"columns", fmt.Sprintf("%s is stored as %s, which cannot be read from the binary log", quote(c.name), c.fullType),
				fmt.Sprintf("-- Modify the column to its plain type, keeping the rest of its definition, which this shows:\nSHOW CREATE TABLE %s;", t.name) + orTriggersAfterSQL}
		}
	}
	return nil
}

// A subscription is a table followed through the binary log.
type subscription struct {
	followed
	stream   *stream
	baseline baseline // for the stream's unloggedWatch alone
	sink     doorlist.Sink

	deleted, written *idBuilder // only the stream uses them
}

func (sub *subscription) Close() { sub.stream.subs.Remove(sub) }

func (sub *subscription) lose(reason error) {
	if sub.stream.subs.Remove(sub) {
		sub.sink.Lost(reason)
	}
}

// watches reports whether the table, or one of its parents, matches.
func (sub *subscription) watches(match func(tableName) bool) bool {
	return match(sub.name) || slices.ContainsFunc(sub.parents, func(p parent) bool { return match(p.name) })
}

func (sub *subscription) ddl(s statement) {
	if sub.watches(s.mayAlter) {
		sub.lose(fmt.Errorf("%s changed the table, or one that cascades to it", s.verb))
	}
}

// deliver hands an event to the subscriptions that it concerns. After an error
// the commit must be read again.
func (s *stream) deliver(ctx context.Context, e *rowsEvent) error {
	name := e.table()
	for _, sub := range s.subs.All() {
		if s.server.same(name, sub.name) {
			if err := sub.rows(ctx, e); err != nil {
				return err
			}
		}
		for i := range sub.parents {
			if p := &sub.parents[i]; s.server.same(name, p.name) {
				s.server.effectOn(p, e).deliver(p, sub.sink, sub.lose)
			}
		}
	}
	return nil
}

// effectOn returns what the event, on a parent, may have done to the followed table.
func (s *server) effectOn(p *parent, e *rowsEvent) (worst effect) {
	if e.deletes() {
		return p.onDelete
	}
	for i := 0; e.updates() && i < len(p.onUpdate); i++ {
		c := &p.onUpdate[i]
		changed := !hasBit(e.ColumnBitmap2, c.index) && s.changesUnlogged(&c.column)
		err := e.eachRow([]column{c.column}, func(before, after cells) {
			changed = changed || after[0].logged && after[0] != before[0]
		})
		if changed || err != nil {
			worst = max(worst, c.effect)
		}
	}
	return worst
}

func (sub *subscription) rows(ctx context.Context, e *rowsEvent) error {
	sub.deleted.reset()
	sub.written.reset()
	unnamed, err := sub.collect(e)
	if err != nil {
		sub.lose(err)
		return nil
	}
	var written []doorlist.ID
	deleted, err := sub.deleted.finish(ctx, sub.server.control)
	if err == nil {
		written, err = sub.written.finish(ctx, sub.server.control)
	}
	if _, refused := errors.AsType[*sqldriver.MySQLError](err); refused {
		sub.lose(err) // reading the commit again would end the same way
		return nil
	} else if err != nil {
		return err
	}
	if unnamed {
		sub.sink.DropValues()
	}
	if len(deleted) > 0 {
		sub.sink.Deleted(deleted...)
	}
	if len(written) > 0 {
		sub.sink.Written(written...)
	}
	return nil
}

var errWriteWithoutKey = errors.New("a write that may add a key was logged without it: set binlog_row_image = FULL")

// collect adds an event's keys to sub's builders, and reports whether a row
// changed whose old key the event leaves out.
func (sub *subscription) collect(e *rowsEvent) (unnamed bool, failure error) {
	for i := range sub.key {
		if c, types := &sub.key[i], e.Table.ColumnType; c.index >= len(types) || types[c.index] != c.logType() {
			return false, errRedefined
		}
	}
	rows, inserts, width := 0, !e.updates() && !e.deletes(), len(sub.key)
	err := e.eachRow(sub.key, func(before, after cells) {
		rows++
		old, key := before[:width], after[:width]
		mayAdd := inserts || slices.ContainsFunc(key, isLogged)
		for i := range key {
			if e.updates() && !key[i].logged && sub.server.changesUnlogged(&sub.key[i]) {
				mayAdd = true
			} else if e.updates() && !key[i].logged {
				key[i] = old[i]
			}
		}
		if !e.deletes() && slices.ContainsFunc(key, isOmitted) && (mayAdd || sub.mayReveal(e)) {
			failure = errWriteWithoutKey
		}
		if !slices.Equal(old, key) {
			failure = cmp.Or(failure, sub.add(sub.deleted, old))
		}
		failure = cmp.Or(failure, sub.add(sub.written, key))
		unnamed = unnamed || !inserts && slices.ContainsFunc(old, isOmitted)
	})
	switch {
	case err != nil:
		return false, fmt.Errorf("a row cannot be read from the binary log: %w", err)
	case rows == 0: // a row of defaults alone takes no bytes
		return false, errWriteWithoutKey
	}
	return unnamed, failure
}

// changesUnlogged reports whether an update can change c and leave it out of a
// minimal image, as MariaDB 11 does with a generated column.
func (s *server) changesUnlogged(c *column) bool { return s.mariadb && c.expression != "" }

func isLogged(c cell) bool  { return c.logged }
func isOmitted(c cell) bool { return !c.logged }

// mayReveal reports whether an update may have made a row pass the row filter, or moved it behind a scan.
func (sub *subscription) mayReveal(e *rowsEvent) bool {
	return slices.ContainsFunc(sub.revealing, func(c column) bool {
		// The server sets some columns by itself, and need not log that.
		return hasBit(e.ColumnBitmap2, c.index) || c.expression != "" || strings.Contains(c.extra, "on update")
	})
}

func (sub *subscription) add(b *idBuilder, key []cell) (err error) {
	if slices.ContainsFunc(key, func(c cell) bool { return !c.logged || c.null }) { // no lookup finds NULL
		return nil
	}
	for i := 0; i < len(key) && err == nil; i++ {
		err = b.parts[i].addLogged(&sub.key[i], key[i].value)
	}
	return err
}
