package mysql

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// lookForDDL ends the subscriptions whose tables have changed with no trigger firing.
func (f *triggers) lookForDDL(ctx context.Context) error {
	now, err := f.server.readTally(ctx)
	if err != nil {
		return err
	}
	if err := f.checkDefinitions(ctx); err != nil {
		return err
	}
	engine := f.server.newEngineView(ctx, f.server.control)
	for _, p := range f.Members() {
		if err := p.checkAlters(ctx, now, engine); err != nil {
			f.Lose(p, err)
		}
		p.checkTruncates(now)
		p.tally = now
	}
	return nil
}

// A tally counts statements on any table of the server, as they begin.
type tally struct {
	truncates, alters, drops int64
	at, booted               time.Time // by the server's clock; at is before the counts were read
}

// readTally verifies the server too.
func (s *server) readTally(ctx context.Context) (tally, error) {
	if err := s.watchReplication(ctx); err != nil {
		return tally{}, err
	}
	var role string
	var millis int64
	if err := s.control.QueryRowContext(ctx, "SELECT "+s.roleSQL()+", FLOOR(UNIX_TIMESTAMP(NOW(3)) * 1000)").Scan(&role, &millis); err != nil {
		return tally{}, err
	}
	if err := s.primary.verify(role); err != nil {
		return tally{}, err
	}
	status, err := named(ctx, s.control,
		"SHOW GLOBAL STATUS WHERE variable_name IN ('Com_truncate', 'Com_alter_table', 'Com_drop_table', 'Com_drop_db', 'Uptime')")
	if err != nil {
		return tally{}, err
	}
	count := func(name string) int64 {
		n, unreadable := strconv.ParseInt(status[name], 10, 64)
		err = errors.Join(err, unreadable)
		return n
	}
	t := tally{
		truncates: count("com_truncate"), alters: count("com_alter_table"), drops: count("com_drop_table") + count("com_drop_db"),
		at: time.UnixMilli(millis),
	}
	t.booted = t.at.Add(-time.Duration(count("uptime")) * time.Second)
	return t, err
}

// continues reports whether t's counts go on from earlier ones, with no restart.
func (t tally) continues(earlier tally) bool {
	const rounding = time.Second + connectTimeout // of the uptime, and of the time between its two queries
	return t.booted.Sub(earlier.booted).Abs() < rounding && t.alters >= earlier.alters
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
	for _, g := range s.triggersFor(t) {
		shows = append(shows, "SHOW CREATE TRIGGER "+g.fullName())
	}
	// MySQL shows these to any account, and by an index. One with no PROCESS cannot
	// see when an ALTER ends, so every barrier looks.
	if files != nil && !s.mariadb {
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
func (f *triggers) checkDefinitions(ctx context.Context) error {
	for subs := f.Members(); len(subs) > 0; {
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
