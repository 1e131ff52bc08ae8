package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// lookForDDL ends the subscriptions whose tables have changed with no trigger
// firing. It makes no query unless the server has counted some DDL.
func (f *triggers) lookForDDL(ctx context.Context, now tally) error {
	var suspects []*polled
	for _, p := range f.Members() {
		if p.exposed || p.altering || !now.sameDDL(p.tally) {
			suspects = append(suspects, p)
		} else {
			p.advance(now)
		}
	}
	// In parts, so that many tables are not taken for a dead network.
	for part := range slices.Chunk(suspects, 50) {
		if err := f.server.promptly(ctx, func(ctx context.Context) error { return f.examine(ctx, part, now) }); err != nil {
			return fmt.Errorf("looking for DDL: %w", err)
		}
	}
	return nil
}

// examine compares tables with their descriptions. DDL is counted as it begins and
// may then wait for a lock, so a table stays exposed until it is known to be over.
func (f *triggers) examine(ctx context.Context, suspects []*polled, now tally) error {
	engine := f.server.newEngineView(ctx, f.server.control)
	running, err := engine.running() // first: what is over by now shows in the definitions
	if err != nil {
		return err
	}
	if err := f.checkDefinitions(ctx, suspects); err != nil {
		return err
	}
	for _, p := range suspects {
		if err := p.checkAlters(ctx, now, engine); err != nil {
			f.Lose(p, err)
		}
		over := now.alone && now.sameDDL(p.tally) || running.complete && !slices.ContainsFunc(running.ddl, p.mayBeChangedBy)
		p.exposed = !over
		p.advance(now)
	}
	return nil
}

// mayBeChangedBy errs towards yes. DDL on a trigger or an index may name no table.
func (p *polled) mayBeChangedBy(s statement) bool {
	return s.kind != alters || s.mayAlter(p.name) || slices.ContainsFunc(p.parents, func(up parent) bool { return s.mayAlter(up.name) })
}

func (p *polled) advance(now tally) {
	p.checkTruncates(now)
	p.tally = now
}

// checkTruncates drops the values that a TRUNCATE may have removed. One is counted
// just before it asks for its lock, behind which loads queue. The second drop is
// for a load that got in between.
func (p *polled) checkTruncates(now tally) {
	switch {
	case now.truncates != p.tally.truncates || !now.continues(p.tally):
		p.dropAgain = time.Now().Add(time.Second)
	case !p.dropAgain.IsZero() && time.Now().After(p.dropAgain):
		p.dropAgain = time.Time{}
	default:
		return
	}
	p.DropValues()
}

// showsOf returns the statements that print the definitions that t's feed rests on.
func (s *server) showsOf(t *table, files []engineID) []string {
	// The time gives away an ALTER that drops a column and adds it again, as one
	// does to renumber the keys.
	shows := []string{createdSQL(t.name), "SHOW CREATE TABLE " + t.name.String()}
	for _, p := range t.parents {
		shows = append(shows, "SHOW CREATE TABLE "+p.name.String())
	}
	for _, g := range s.triggersFor(t, nil) {
		shows = append(shows, "SHOW CREATE TRIGGER "+g.fullName())
	}
	if s.mariadb {
		shows = append(shows, s.procedureSQL())
	}
	// MySQL 8 shows these to any account, and by an index.
	if files != nil && !files[0].legacy {
		names := make([]string, len(files))
		for i, file := range files {
			names[i] = literal(file.name)
		}
		shows = append(shows, "SELECT BIT_XOR(CRC32(CONCAT(name, space))) AS Created FROM information_schema.innodb_tablespaces_brief "+
			"WHERE name IN ("+strings.Join(names, ", ")+")")
	}
	return shows
}

// createdSQL selects the second of a table's creation or latest ALTER.
func createdSQL(name tableName) string {
	return "SELECT UNIX_TIMESTAMP(create_time) AS Created FROM information_schema.tables WHERE table_schema = " +
		literal(name.schema) + " AND table_name = " + literal(name.table)
}

// literal relies on the SQL mode that every connection sets.
func literal(text string) string { return sqldb.Quote("'", strings.ReplaceAll(text, `\`, `\\`)) }

var nextAutoIncrement = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

// show runs the statements of [server.showsOf] in one round trip. With an error it returns
// the results of those before the one that failed.
func (s *server) show(ctx context.Context, shows []string) ([]string, error) {
	rows, err := s.control.QueryContext(ctx, strings.Join(shows, "; "))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var shown []string
	for more := true; more; more = rows.NextResultSet() {
		r, err := nextRecord(rows)
		if err != nil {
			return shown, err
		}
		// A trigger's time of creation gives away one that was dropped and made again.
		shown = append(shown, nextAutoIncrement.ReplaceAllString(r["Create Table"], "")+r["SQL Original Statement"]+r["Created"])
	}
	if err := rows.Err(); err != nil || len(shown) == len(shows) {
		return shown, err
	}
	return shown, errors.New("the server's answer is incomplete")
}

// checkDefinitions ends the subscription of each table that has been altered or
// swapped, or whose triggers have.
func (f *triggers) checkDefinitions(ctx context.Context, subs []*polled) error {
	for len(subs) > 0 {
		var shows []string
		for _, p := range subs {
			shows = append(shows, p.shows...)
		}
		shown, err := f.server.show(ctx, shows)
		if err != nil && !denied(err) && !hasCode(err, wire.ER_NO_SUCH_TABLE, wire.ER_TRG_DOES_NOT_EXIST, wire.ER_BAD_DB_ERROR) {
			return err
		}
		// After a failure, which ends the batch, go on from the next table.
		for cut := false; len(subs) > 0 && !cut; subs = subs[1:] {
			p := subs[0]
			n := min(len(p.shown), len(shown))
			if !slices.Equal(p.shown, shown[:n]) {
				f.Lose(p, errors.New("the table, one that cascades to it, or their triggers have changed"))
			}
			shown, cut = shown[n:], n < len(p.shown)
		}
	}
	return nil
}
