package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/changetable"
)

// triggers is the feed that reads a change table. Each barrier reads the new
// entries, and looks for the DDL that triggers do not see.
type triggers struct {
	*changetable.Feed[*polled]
	server *server
	cursor changetable.Cursor
}

// A polled is a table followed through its triggers.
type polled struct {
	followed
	doorlist.Sink
	feed   *triggers
	source string

	// These are as they were when the table was described.
	shows   []string // the statements that print its definitions
	shown   []string
	created time.Time
	// files and contents are nil if the account could not read them.
	files, contents []engineID

	// These are as of the last barrier.
	tally     tally
	altering  bool      // an ALTER of the table was under way
	dropAgain time.Time // when to drop values again after a TRUNCATE
}

func newTriggers(s *server) *triggers {
	f := &triggers{server: s}
	f.Feed = changetable.NewFeed[*polled](f.catchUp)
	return f
}

func (f *triggers) close() { f.Close() }

func (p *polled) Close() { p.feed.Leave(p) }

func (f *triggers) follow(ctx context.Context, name, key string, sink doorlist.Sink) (doorlist.Subscription, error) {
	p, err := f.describe(ctx, name, key)
	if err != nil {
		return nil, err
	}
	p.Sink = sink
	err = f.Join(ctx, p, func(only bool) error {
		if !only {
			return nil
		}
		return f.server.promptly(ctx, func(ctx context.Context) (err error) {
			f.cursor, err = changetable.Last(ctx, f.server.control, f.server.changeTable().String())
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// describe reads a table's tally first, then what barriers compare, and then the
// rest of its description. DDL that the description lacks then shows as a difference.
func (f *triggers) describe(ctx context.Context, name, key string) (*polled, error) {
	s := f.server
	p := &polled{followed: followed{server: s}, feed: f}
	// Promptly, since there may be no barrier running to notice a dead network.
	err := s.promptly(ctx, func(ctx context.Context) (err error) {
		p.tally, err = s.readTally(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	first, err := s.describeGuardable(ctx, s.follows, name, key)
	if err != nil {
		return nil, err
	}
	engine := s.newEngineView(ctx, s.follows)
	if p.files, err = engine.files.of(first.name); err == nil && p.files != nil {
		p.contents, _ = engine.contents.of(first.name) // without them, checkAlters takes the worst
		p.altering, err = engine.alters(first.name)
	}
	if err != nil {
		return nil, err
	}
	p.tenure, p.shows = s.primary.tenure(), s.showsOf(first, p.files)
	var unshown error
	p.shown, unshown = s.show(ctx, p.shows)
	if p.table, err = s.describeGuardable(ctx, s.follows, name, key); err != nil {
		return nil, err
	}
	if err := s.checkTriggers(ctx, s.follows, p.table, p.files); err != nil {
		return nil, err
	}
	if unshown != nil || !slices.Equal(p.shows, s.showsOf(p.table, p.files)) {
		return nil, errors.Join(fmt.Errorf("%s changed while it was being described", p.name), unshown)
	}
	created, err := strconv.ParseFloat(p.shown[0], 64)
	if err != nil {
		return nil, fmt.Errorf("reading when %s was created: %w", p.name, err)
	}
	p.source, p.created = s.sourceOf(p.table), time.Unix(int64(created), 0)
	return p, nil
}

func (f *triggers) catchUp(ctx context.Context) error {
	err := f.server.promptly(ctx, f.lookForDDL)
	for more := true; more && err == nil; {
		err = f.server.promptly(ctx, func(ctx context.Context) (err error) {
			more, err = f.poll(ctx)
			return err
		})
	}
	// This comes last, since any of those queries may have found another primary.
	for _, p := range f.Members() {
		if cause := context.Cause(p.tenure.over); cause != nil {
			f.Lose(p, cause)
		}
	}
	if err != nil {
		return fmt.Errorf("polling for changes: %w", err)
	}
	return nil
}

type entry = changetable.Entry[sql.NullString]

// pollPages bounds one poll, so that a backlog is not taken for a dead network.
const pollPages = 4

var errMorePages = errors.New("there are more pages")

// poll delivers new entries, and reports whether it left some.
func (f *triggers) poll(ctx context.Context) (more bool, _ error) {
	pages := 0
	err := changetable.Poll(ctx, f.server.control, f.server.changeTable().String(), &f.cursor, func(page []entry) error {
		if pages++; pages > pollPages {
			return errMorePages
		}
		for _, p := range f.Members() {
			if err := p.deliver(ctx, page); err != nil {
				return err
			}
		}
		return nil
	})
	switch {
	case errors.Is(err, errMorePages):
		return true, nil
	case hasCode(err, wire.ER_NO_SUCH_TABLE):
		f.LoseAll(err)
		return false, nil
	}
	return false, err
}

// deliver passes on the table's entries, a run of one operation at a time.
func (p *polled) deliver(ctx context.Context, page []entry) error {
	page = slices.DeleteFunc(slices.Clone(page), func(e entry) bool { return e.Source != p.source })
	b := idBuilder{codec: p.codec}
	for i, e := range page {
		if key := e.Key.String; e.Key.Valid {
			if err := b.add(key); err != nil {
				p.feed.Lose(p, fmt.Errorf("the change table holds a key of another type: %w", err))
				return nil
			}
		}
		if i == len(page)-1 || page[i+1].Op != e.Op {
			ids, err := b.finish(ctx, p.server.control)
			if err != nil {
				return err
			}
			e.Op.Deliver(p.Sink, ids...)
		}
	}
	return nil
}
