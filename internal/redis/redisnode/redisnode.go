// Package redisnode tells whether a Redis node can have forgotten a write that
// it, or the primary before it, acknowledged.
//
// Redis replicates and saves after it replies. A failover or a restart so leaves
// data that looks whole but lacks recent writes, and both give the node a new
// replication id. The primary that a failover leaves behind keeps its id; all it
// sees is that a replica has gone.
package redisnode

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxLag is how many seconds a replica may be silent. It reports each second.
const maxLag = 3

// A Stamp is the state of a primary, to be stored beside the data that it covers.
type Stamp struct {
	// ID is the replication id.
	ID string
	// Replicas counts those that are in touch.
	Replicas int
}

// FromInfo returns the stamp of the node that gave a reply to INFO replication.
func FromInfo(info string) (Stamp, error) {
	var s Stamp
	var primary bool
	for line := range strings.Lines(info) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), ":"); {
		case name == "role":
			primary = value == "master"
		case name == "master_replid":
			s.ID = value
		case strings.HasPrefix(name, "slave") && strings.Contains(value, "state=online"):
			_, lag, _ := strings.Cut(value, ",lag=")
			lag, _, _ = strings.Cut(lag, ",")
			if seconds, err := strconv.Atoi(lag); err == nil && seconds <= maxLag {
				s.Replicas++
			}
		}
	}
	if !primary {
		return Stamp{}, errors.New("this Redis node is not a primary, so it may lag: connect to the primary")
	}
	if s.ID == "" {
		return Stamp{}, errors.New("INFO shows no master_replid, so a failover would go unnoticed: connect to Redis itself, not a proxy")
	}
	return s, nil
}

// String returns the stamp as it is stored.
func (s Stamp) String() string { return s.ID + "/" + strconv.Itoa(s.Replicas) }

func parse(stored string) (s Stamp, ok bool) {
	id, count, _ := strings.Cut(stored, "/")
	replicas, err := strconv.Atoi(count)
	return Stamp{id, replicas}, err == nil
}

// Continues returns nil if a node that now has stamp s has every write since it
// had the stored one, and otherwise the reason for doubt.
func (s Stamp) Continues(stored string) error {
	switch was, ok := parse(stored); {
	case !ok:
		return errors.New("it is missing from Redis: new, flushed or evicted")
	case was.ID != s.ID:
		return errors.New("its Redis node has restarted or failed over, or its slot has moved, so it may have gone back in time")
	case s.Replicas < was.Replicas:
		return fmt.Errorf("its Redis node has %d of its %d replicas, and may have been replaced by one", s.Replicas, was.Replicas)
	}
	return nil
}

// Explain adds the remedy to the error of a command that an ACL has denied.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	for _, denial := range []string{"NOPERM", "can't run this command", "ACL failure"} { // they vary by version
		if strings.Contains(err.Error(), denial) {
			return fmt.Errorf("%w (the Redis user needs %s)", err, Rights)
		}
	}
	return err
}

// Rights is an ACL rule that allows all that doorlist does, under the default prefix.
const Rights = "~doorlist:* &doorlist:* +@all -@admin -@dangerous +info"
