package server

import (
	"context"
	"fmt"

	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/setup"
)

const (
	// manyStreams is one more than a fleet of any size has.
	manyStreams = 3
	// fewSlots is what pg_basebackup takes.
	fewSlots = 2
)

// SuggestFleet returns a warning if c is not a fleet's, and the database would
// be better off if it were. It is only advice, so a failure gives none.
func SuggestFleet(ctx context.Context, c config.Config, feed database.FeedKind, db *database.DB) []setup.Finding {
	counter, ok := db.Conn.(interface {
		LogStreams(context.Context) (setup.LogStreams, error)
	})
	if !ok || c.Fleet || feed == database.Triggers {
		return nil
	}
	streams, err := counter.LogStreams(ctx)
	advice := setup.Finding{
		Check: "fleet", Severity: setup.Warning,
		Fix: "give every process --fleet and the same --redis, so that two read for all (see docs/fleet.md)",
	}
	switch {
	case err != nil:
		return nil
	case streams.Open >= manyStreams:
		advice.Detail = fmt.Sprintf("%d doorlist processes read this server's log, and each scans the keys and sends barriers", streams.Open)
	case streams.Limited && streams.Free <= fewSlots:
		advice.Detail = fmt.Sprintf("each doorlist process takes a replication slot and a WAL sender, and the server has room for %d more", streams.Free)
	default:
		return nil
	}
	return []setup.Finding{advice}
}
