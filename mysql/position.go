package mysql

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A position is a place in the binary log.
type position struct {
	file   string
	offset uint64
}

func parsePosition(file, offset string) (position, error) {
	n, err := strconv.ParseUint(offset, 10, 64)
	if err != nil || file == "" {
		return position{}, errors.New("the server reports no position: its binary log is off")
	}
	return position{file, n}, nil
}

func (p position) String() string { return fmt.Sprintf("%s:%d", p.file, p.offset) }

// before orders the positions of one log, whose files differ in their numbers alone.
func (p position) before(q position) bool {
	if len(p.file) != len(q.file) {
		return len(p.file) < len(q.file)
	}
	if order := strings.Compare(p.file, q.file); order != 0 {
		return order < 0
	}
	return p.offset < q.offset
}

func (s *server) statusSQL() string {
	if s.modern && !s.mariadb {
		return "SHOW BINARY LOG STATUS"
	}
	return "SHOW MASTER STATUS"
}

// markSQL selects the server's role, and on MariaDB a mark that every logged
// commit changes.
func (s *server) markSQL() string {
	if s.mariadb {
		return "SELECT " + s.roleSQL() + ", @@gtid_binlog_pos"
	}
	return "SELECT " + s.roleSQL() + ", ''"
}

// A logEnd is the end of the log, which is at or ahead of all that is visible.
type logEnd struct {
	position
	identity string
	mark     string // read before the position
}

// readLogEnd verifies the server and reads the end of its log, in one round trip.
func (s *server) readLogEnd(ctx context.Context) (logEnd, error) {
	var end logEnd
	rows, err := s.control.QueryContext(ctx, s.markSQL()+"; "+s.statusSQL())
	if err != nil {
		return end, err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(&end.identity, &end.mark); err != nil {
			return end, err
		}
	}
	if !rows.NextResultSet() {
		return end, errors.Join(errors.New("the server did not report its position"), rows.Err())
	}
	status, err := nextRecord(rows)
	if err != nil {
		return end, err
	}
	if err := s.primary.verify(end.identity); err != nil {
		return end, err
	}
	end.position, err = parsePosition(status["File"], status["Position"])
	return end, err
}

// unchanged reports whether a MariaDB server is as it was at end, in one statement.
func (s *server) unchanged(ctx context.Context, end logEnd) (bool, error) {
	var identity, mark string
	err := s.control.QueryRowContext(ctx, s.markSQL()).Scan(&identity, &mark)
	return identity == end.identity && mark == end.mark, err
}

// A snapshot is MariaDB's position after its last visible commit, and its count
// of commits at that moment.
type snapshot struct {
	position
	commits uint64
}

func (s *server) readSnapshot(ctx context.Context) (snapshot, error) {
	status, err := named(ctx, s.control, `SHOW STATUS LIKE 'binlog\_%'`)
	if err != nil {
		return snapshot{}, err
	}
	at, err := parsePosition(status["binlog_snapshot_file"], status["binlog_snapshot_position"])
	commits, uncounted := strconv.ParseUint(status["binlog_commits"], 10, 64)
	return snapshot{at, commits}, errors.Join(err, uncounted)
}
