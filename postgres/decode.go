package postgres

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
)

// identityFlag marks a column that is part of the replica identity.
const identityFlag = 1

var errNoKey = errors.New("a change arrived without its key")

// decode applies one message of the pgoutput protocol.
func (s *stream) decode(data []byte) error {
	if len(data) == 0 {
		return errors.New("empty pgoutput message")
	}
	message, err := pglogrepl.Parse(data)
	if err != nil {
		return fmt.Errorf("pgoutput message %q: %w", data[0], err)
	}
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		s.unsettled.add(m.Xid) // before its changes, so that a Settle prompted by one waits for it
	case *pglogrepl.CommitMessage:
		s.advance(m.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		s.audiences[m.RelationID] = &audience{relation: m}
	case *pglogrepl.InsertMessage:
		s.change(m.RelationID, nil, m.Tuple)
	case *pglogrepl.UpdateMessage:
		s.change(m.RelationID, m.OldTuple, m.NewTuple)
	case *pglogrepl.DeleteMessage:
		s.change(m.RelationID, m.OldTuple, nil)
	case *pglogrepl.TypeMessage, *pglogrepl.OriginMessage:
	case *pglogrepl.TruncateMessage: // it changes the fingerprint
	default:
		return fmt.Errorf("unexpected pgoutput message %q", data[0])
	}
	return nil
}

// An audience is the subscriptions to one relation, as the stream last described it.
type audience struct {
	relation *pglogrepl.RelationMessage
	among    []*subscription // all of the DB's, when followers was made
	// followers spares each change a search of all subscriptions.
	followers []follower
}

// A follower is a subscription, and where its key's columns are in a changed row.
// A place is -1 if the change does not have that column.
type follower struct {
	*subscription
	places []int
}

func (s *stream) followers(oid uint32) []follower {
	a, subs := s.audiences[oid], s.db.subs.All()
	if a == nil {
		a = &audience{relation: &pglogrepl.RelationMessage{}}
		s.audiences[oid] = a
	}
	if len(subs) == len(a.among) && (len(subs) == 0 || &subs[0] == &a.among[0]) { // the slice is replaced, never changed
		return a.followers
	}
	a.among, a.followers = subs, nil
	for _, sub := range subs {
		if !slices.Contains(sub.oids[:len(sub.table.owners())], oid) {
			continue
		}
		f := follower{subscription: sub}
		for _, part := range sub.table.key {
			f.places = append(f.places, slices.IndexFunc(a.relation.Columns, func(c *pglogrepl.RelationMessageColumn) bool {
				// Outside the replica identity, a key's old value is not logged.
				return c.Name == part.name && (c.Flags&identityFlag != 0 || sub.table.root().kind == partitionedTable)
			}))
		}
		a.followers = append(a.followers, f)
	}
	return a.followers
}

// change delivers a row's change. An update that keeps the key may have no old row.
func (s *stream) change(oid uint32, oldRow, newRow *pglogrepl.TupleData) {
	for _, f := range s.followers(oid) {
		before, knownBefore := keyOf(oldRow, f.places, nil)
		after, knownAfter := keyOf(newRow, f.places, oldRow)
		if knownBefore && knownAfter {
			f.deliver(before, after)
		} else {
			f.lose(errNoKey)
		}
	}
}

// keyOf returns the key of a row, or nil if there is none. The log omits an
// unchanged value that is stored out of line, which is then that of the previous row.
func keyOf(row *pglogrepl.TupleData, places []int, previous *pglogrepl.TupleData) (key []string, known bool) {
	if row == nil {
		return nil, true
	}
	key = make([]string, len(places))
	for i, place := range places {
		if place < 0 || place >= len(row.Columns) {
			return nil, false
		}
		column := row.Columns[place]
		if column.DataType == pglogrepl.TupleDataTypeToast && previous != nil && place < len(previous.Columns) &&
			previous.Columns[place].DataType == pglogrepl.TupleDataTypeText {
			column = previous.Columns[place]
		}
		if column.DataType != pglogrepl.TupleDataTypeText {
			return nil, column.DataType == pglogrepl.TupleDataTypeNull
		}
		key[i] = string(column.Data)
	}
	return key, true
}
