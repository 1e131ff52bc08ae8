package mysql

import "time"

// SetRetention sets how long the trigger feed keeps entries, before its first table.
func SetRetention(db *DB, d time.Duration) { db.feed.(*triggers).retention = d }
