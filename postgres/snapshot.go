package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/doorlist-go/doorlist/internal/core/wait"
)

// A snapshot says which transactions had ended when a query began. Its text
// changes whenever one ends, so two equal texts have no commit between them.
type snapshot struct {
	text    string
	xmax    uint64   // no transaction from this one on had ended
	running []uint64 // those before it that had not, in order
}

// Scan implements [sql.Scanner] for pg_current_snapshot()::text.
func (s *snapshot) Scan(value any) error {
	text, _ := value.(string)
	fields := strings.FieldsFunc(text, func(r rune) bool { return r == ':' || r == ',' })
	ids := make([]uint64, len(fields))
	for i, field := range fields {
		var err error
		if ids[i], err = strconv.ParseUint(field, 10, 64); err != nil {
			return fmt.Errorf("reading a snapshot: %w", err)
		}
	}
	if len(ids) < 2 {
		return fmt.Errorf("%q is not a snapshot", text)
	}
	*s = snapshot{text: text, xmax: ids[1], running: ids[2:]}
	return nil
}

func (s snapshot) sees(xid uint64) bool {
	_, running := slices.BinarySearch(s.running, xid)
	return xid < s.xmax && !running
}

// ended reports whether a recent transaction had ended. The log and pg_locks
// give only the low 32 bits of its id, which is within 2^31 of xmax.
func (s snapshot) ended(xid uint32) bool {
	return s.sees(s.xmax + uint64(int32(xid-uint32(s.xmax))))
}

// covers reports whether every transaction that had ended in other has in s.
func (s snapshot) covers(other snapshot) bool {
	return s.xmax >= other.xmax && !slices.ContainsFunc(s.running, other.sees)
}

// transactions is a set of transactions that have not been seen to end.
type transactions struct {
	mu   sync.Mutex
	xids []uint32
}

func (t *transactions) add(xid uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.xids = append(t.xids, xid)
}

func (t *transactions) list() []uint32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.xids)
}

func (t *transactions) forget(now snapshot) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.xids = slices.DeleteFunc(t.xids, now.ended)
}

// awaitEnd returns once new reads on a server see the outcome of the
// transactions. It passes goOn each snapshot that it takes, and if told not to
// go on returns those that are still open. It overwrites xids.
func (db *DB) awaitEnd(ctx context.Context, on *server, xids []uint32, goOn func(snapshot) bool) ([]uint32, error) {
	for pause := time.Millisecond; len(xids) > 0; pause = min(2*pause, 100*time.Millisecond) {
		var now snapshot
		if err := db.control.askRow(ctx, `SELECT pg_current_snapshot()::text`, nil, &now); err != nil {
			return nil, err
		}
		if db.server.Load() != on {
			return nil, errOtherServer
		}
		if xids = slices.DeleteFunc(xids, now.ended); !goOn(now) || len(xids) == 0 {
			break
		}
		if err := wait.Sleep(ctx, pause); err != nil {
			return nil, fmt.Errorf("waiting for transaction %d to end: %w", xids[0], err)
		}
	}
	return xids, nil
}
