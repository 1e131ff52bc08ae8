package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A parent is a table whose changes reach a followed one through foreign keys,
// directly or not. InnoDB neither logs such changes nor fires triggers for them.
type parent struct {
	name     tableName
	onDelete effect
	onUpdate []referencedColumn // those whose change has an effect
}

type referencedColumn struct {
	column
	effect effect
}

// An effect is the most that a change to a parent can do to a lookup.
type effect uint8

const (
	noEffect effect = iota
	changesRows
	addsKeys
)

func (e effect) deliver(cause *parent, sink doorlist.Sink, lose func(error)) {
	switch e {
	case noEffect:
	case changesRows:
		sink.DropValues()
	case addsKeys:
		lose(fmt.Errorf("a change to %s cascades to the key, the row filter or the order of the scan, and no feed shows to which rows", cause.name))
	}
}

// A change is a new value in one column of a table, or with no column a delete.
type change struct {
	table  tableName
	column string
	toNull bool
}

// next returns what the constraint makes of a change to its parent.
func (k foreignKey) next(c change) (next []change) {
	action := k.onDelete
	at := slices.IndexFunc(k.referenced, func(name string) bool { return strings.EqualFold(name, c.column) })
	if c.column != "" {
		action = k.onUpdate
	}
	switch {
	case action == "" || c.column != "" && at < 0:
		return nil
	case action == "CASCADE" && c.column == "":
		return []change{{table: k.child}}
	case action == "CASCADE":
		return []change{{k.child, k.columns[at], c.toNull}}
	}
	for _, name := range k.columns {
		next = append(next, change{k.child, name, action == "SET NULL"})
	}
	return next
}

// cascades are the foreign keys that may lead to a table.
type cascades struct {
	server *server
	target *table
	keys   []foreignKey
}

// effectOf follows a change through any number of tables.
func (g *cascades) effectOf(first change) (worst effect) {
	changes := []change{first}
	for i := 0; i < len(changes); i++ {
		for _, key := range g.keys {
			if !g.server.same(key.parent, changes[i].table) {
				continue
			}
			for _, next := range key.next(changes[i]) {
				if g.server.same(next.table, g.target.name) {
					worst = max(worst, g.target.effectOf(next))
				}
				if !slices.Contains(changes, next) {
					changes = append(changes, next)
				}
			}
		}
	}
	return worst
}

// matters reports whether some change to a constraint's parent has an effect.
func (g *cascades) matters(key foreignKey) bool {
	return slices.ContainsFunc(append([]string{""}, key.referenced...), func(name string) bool {
		return g.effectOf(change{table: key.parent, column: name}) != noEffect
	})
}

// effectOf returns that of a change to t itself. NULL is no key, and makes a row
// pass only a filter that tests for it.
func (t *table) effectOf(c change) effect {
	if c.column == "" {
		return changesRows
	}
	for _, tested := range slices.Concat(t.key, t.revealing) {
		if strings.EqualFold(tested.name, c.column) && (!c.toNull || t.seeksNull(tested)) || t.generates(c.column, tested) {
			return addsKeys
		}
	}
	return changesRows
}

// seeksNull reports whether a row may come to pass the row filter as c becomes NULL.
// Only a test with IS can then become true, and IS NOT NULL only if it is negated.
func (t *table) seeksNull(c column) bool {
	where := t.whereSQL()
	if !strings.Contains(where, "NOT (") {
		where = strings.ReplaceAll(where, " IS NOT NULL", "")
	}
	return strings.Contains(where, c.sql()+" IS ")
}

// generates reports whether c may be computed from the named column.
func (t *table) generates(name string, c column) bool {
	uses := func(name string) bool {
		return strings.Contains(strings.ToLower(c.expression), strings.ToLower(quote(name)))
	}
	return uses(name) || slices.ContainsFunc(t.columns, func(other column) bool { return other.expression != "" && uses(other.name) })
}

// readParents returns t's parents. Which they are does not depend on the lookup.
func (s *server) readParents(ctx context.Context, db sqldb.Querier, t *table) ([]parent, error) {
	g := cascades{s, t, parseForeignKeys(t.name, t.definition)}
	var parents []parent
	unread := func(key foreignKey) bool {
		return !slices.ContainsFunc(parents, func(p parent) bool { return s.same(p.name, key.parent) }) && g.matters(key)
	}
	for i := slices.IndexFunc(g.keys, unread); i >= 0; i = slices.IndexFunc(g.keys, unread) {
		name := g.keys[i].parent
		definition, err := showCreate(ctx, db, name)
		if denied(err) {
			return nil, problem{"foreign keys",
				fmt.Sprintf("changes to %s cascade to %s, and the account may not read its definition", name, t.name),
				fmt.Sprintf("GRANT SELECT ON %s TO %s;", name, s.account(ctx, db))}
		}
		// A parent that is missing is still watched, for the DDL that brings it back.
		if err != nil && !hasCode(err, wire.ER_NO_SUCH_TABLE) {
			return nil, fmt.Errorf("describing %s: %w", name, err)
		}
		parents, g.keys = append(parents, parent{name: name}), append(g.keys, parseForeignKeys(name, definition)...)
	}
	for i := range parents {
		p := &parents[i]
		columns, err := readColumns(ctx, db, p.name)
		if err != nil {
			return nil, fmt.Errorf("describing %s: %w", p.name, err)
		}
		p.onDelete = g.effectOf(change{table: p.name})
		for _, c := range columns {
			if effect := g.effectOf(change{table: p.name, column: c.name}); effect != noEffect {
				p.onUpdate = append(p.onUpdate, referencedColumn{c, effect})
			}
		}
	}
	return parents, nil
}

// checkCascades says what the changes to each parent cost.
func (t *table) checkCascades(r *sqldb.Report) {
	for _, p := range t.parents {
		causes := map[effect][]string{p.onDelete: {"a delete"}}
		for _, c := range p.onUpdate {
			causes[c.effect] = append(causes[c.effect], "a change of "+c.sql())
		}
		for e, cost := range []string{changesRows: "drops every cached row", addsKeys: "causes a rescan"} {
			if list := causes[effect(e)]; cost != "" && list != nil {
				r.Warn("foreign keys", fmt.Sprintf("in %s, %s may cascade, and so %s of %s", p.name, strings.Join(list, " or "), cost, t.name),
					"nothing, unless such changes are frequent")
			}
		}
	}
}
