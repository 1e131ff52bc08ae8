package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// A slowLink takes a while over each query, which then ends in errArrived.
type slowLink struct {
	driver.Connector
	takes time.Duration
}

var errArrived = errors.New("the reply arrived")

func (l slowLink) Connect(ctx context.Context) (driver.Conn, error) {
	select {
	case <-time.After(l.takes):
		return nil, errArrived
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func TestLearningWeightsOutwaitsASlowLinkButNotADeadOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for takes, want := range map[time.Duration]error{5 * time.Second: errArrived, time.Hour: context.DeadlineExceeded} {
			db := sql.OpenDB(slowLink{takes: takes})
			c := collation{name: "utf8mb4_general_ci", charset: charset{name: "utf8mb4"}}
			if err := errors.Join(c.learn(t.Context(), db, false), db.Close()); !errors.Is(err, want) {
				t.Errorf("a reply after %v gives %v", takes, err)
			}
		}
	})
}
