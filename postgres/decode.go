package postgres

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
)

// identityFlag marks a column that is part of the replica identity.
const identityFlag = 1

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
		s.relations[m.RelationID] = m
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

// change delivers a row's change. An update that keeps the key may have no old row.
func (s *stream) change(oid uint32, oldRow, newRow *pglogrepl.TupleData) {
	for _, sub := range s.db.subs.All() {
		if sub.oids[0] != oid {
			continue
		}
		place := -1
		if r := s.relations[oid]; r != nil {
			place = slices.IndexFunc(r.Columns, func(c *pglogrepl.RelationMessageColumn) bool {
				// Outside the replica identity, a key's old value is not logged.
				return c.Name == sub.key && (c.Flags&identityFlag != 0 || sub.table.root().kind == partitionedTable)
			})
		}
		before, knownBefore := keyOf(oldRow, place, nil)
		after, knownAfter := keyOf(newRow, place, before)
		if knownBefore && knownAfter {
			sub.deliver(before, after)
		} else {
			sub.lose(errors.New("a change arrived without its key"))
		}
	}
}

// keyOf returns the key of a row, or nil if there is none. The log omits an
// unchanged value that is stored out of line, which is then the previous one.
func keyOf(row *pglogrepl.TupleData, place int, previous *string) (key *string, known bool) {
	if row == nil {
		return nil, true
	}
	if place < 0 || place >= len(row.Columns) {
		return nil, false
	}
	switch column := row.Columns[place]; column.DataType {
	case pglogrepl.TupleDataTypeText:
		return new(string(column.Data)), true
	case pglogrepl.TupleDataTypeNull:
		return nil, true
	case pglogrepl.TupleDataTypeToast:
		return previous, previous != nil
	}
	return nil, false
}
