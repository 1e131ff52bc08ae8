package mysql

import (
	"context"
	"time"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A lineage says whether a server has a source to replicate from. One whose
// replication has stopped is still a replica: it lacks every row written since.
type lineage uint8

const (
	noSource lineage = iota
	hasSource
	hiddenSource // the account may not see whether it has one
)

func (s *server) readLineage(ctx context.Context, db sqldb.Querier) (lineage, error) {
	if s.soleWriter {
		return noSource, nil
	}
	show := "SHOW SLAVE STATUS"
	if s.mariadb {
		// Any account may read these, and the statement takes a right that few have.
		var running, ever bool
		err := db.QueryRowContext(ctx, `SELECT SUM(IF(variable_name = 'SLAVES_RUNNING', variable_value, 0)) > 0,
				SUM(variable_value) > 0 OR @@gtid_slave_pos <> ''
			FROM information_schema.global_status WHERE variable_name IN ('SLAVES_RUNNING', 'SLAVE_HEARTBEAT_PERIOD')`).Scan(&running, &ever)
		if running {
			return hasSource, nil
		} else if !ever {
			return noSource, err
		}
		show = "SHOW ALL SLAVES STATUS"
	} else if s.modern {
		show = "SHOW REPLICA STATUS"
	}
	switch source, err := firstRecord(ctx, db, show); {
	case denied(err):
		return hiddenSource, nil
	case source == nil:
		return noSource, err
	}
	return hasSource, nil
}

// replicaAdvice returns the statement that makes a promoted server forget its
// source, and the right that shows whether it has one.
func (s *server) replicaAdvice() (reset, right string) {
	switch {
	case s.mariadb:
		return "RESET SLAVE ALL;", "SLAVE MONITOR"
	case s.modern:
		return "RESET REPLICA ALL;", "REPLICATION CLIENT"
	}
	return "RESET SLAVE ALL;", "REPLICATION CLIENT"
}

// watchReplication looks for a primary that was made a replica but left writable.
// That takes a statement of its own, so a barrier does it once a second.
func (s *server) watchReplication(ctx context.Context) error {
	now := time.Now()
	if last := s.replicationSeen.Load(); last != nil && now.Sub(*last) < time.Second {
		return nil
	}
	found, err := s.readLineage(ctx, s.control)
	if err != nil {
		return err
	}
	s.replicationSeen.Store(&now)
	if s.primary.setReplica(found == hasSource); found == hasSource {
		return errNotPrimary
	}
	return nil
}
