package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/changetable"
)

// triggers is the feed that reads a change table. Each barrier reads the new
// entries, and looks for the DDL that triggers do not see.
type triggers struct {
	*changetable.Feed[*polled]
	server    *server
	retention time.Duration

	// The turn guards these.
	recording *recording // nil until a table is followed, and after a gap
	closed    bool

	upkeep sync.WaitGroup
	still  atomic.Pointer[stillView]
}

// A polled is a table followed through its triggers.
type polled struct {
	followed
	doorlist.Sink
	feed   *triggers
	source string
	format entryFormat

	// These are as they were when the table was described.
	shows   []string // the statements that print its definitions
	shown   []string
	created time.Time
	// files and contents are nil if the account could not read them.
	files, contents []engineID

	// These are as of the last barrier.
	tally     tally
	exposed   bool      // DDL that the tally counts may have been still to take effect
	altering  bool      // an ALTER of the table was under way
	dropAgain time.Time // when to drop values again after a TRUNCATE
}

func newTriggers(s *server) *triggers {
	f := &triggers{server: s, retention: retention}
	f.Feed = changetable.NewFeed[*polled](f.catchUp)
	return f
}

func (f *triggers) close() {
	_ = f.InTurn(context.Background(), func() error { // it fails only when its context ends
		f.closed = true
		f.endRecording()
		return nil
	})
	f.Close()
	f.upkeep.Wait()
}

func (p *polled) Close() { p.feed.Leave(p) }

func (f *triggers) follow(ctx context.Context, lookup doorlist.Lookup, sink doorlist.Sink) (doorlist.Subscription, error) {
	p, err := f.describe(ctx, lookup)
	if err == nil {
		p.Sink = sink
		err = f.InTurn(ctx, func() error { return f.join(ctx, p) })
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// join polls first, so that no earlier gap costs p its place.
func (f *triggers) join(ctx context.Context, p *polled) error {
	if f.closed {
		return errors.New("the database was closed")
	}
	if err := f.poll(ctx); err != nil {
		return err
	}
	if f.recording == nil {
		if err := f.beginRecording(ctx); err != nil {
			return fmt.Errorf("starting to read the change table: %w", err)
		}
	}
	if err := f.recording.awaitSkipped(ctx); err != nil {
		return err
	}
	f.Add(p)
	return nil
}

func (f *triggers) beginRecording(ctx context.Context) error {
	f.upkeep.Wait() // the last one's connection is closed before another opens
	bounded, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	r, err := f.server.startRecording(bounded)
	if err != nil {
		return err
	}
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	r.stop, f.recording = stop, r
	f.upkeep.Go(func() { f.keepUp(lasting, r) })
	if err := f.poll(ctx); err != nil || f.recording != nil {
		return err
	}
	return changetable.ErrGap
}

func (f *triggers) endRecording() {
	if f.recording != nil {
		f.recording.stop()
		f.recording = nil
	}
}

// betweenPolls runs queries on the barrier's connection, promptly, since there may
// be no barrier running to notice a dead network. The wait for it does not count.
func (f *triggers) betweenPolls(ctx context.Context, queries func(context.Context) error) error {
	return f.InTurn(ctx, func() error { return f.server.promptly(ctx, queries) })
}

// describe reads a table's tally first, then what barriers compare, and then the
// rest of its description. DDL that the description lacks then shows as a difference.
// If no DDL ran meanwhile, a first description will do.
func (f *triggers) describe(ctx context.Context, lookup doorlist.Lookup) (*polled, error) {
	s := f.server
	p := &polled{followed: followed{server: s}, feed: f}
	err := f.betweenPolls(ctx, func(ctx context.Context) (err error) {
		p.tally, err = s.readTally(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	first, err := s.describeGuardable(ctx, s.follows, lookup)
	if err != nil {
		return nil, err
	}
	engine, over, err := f.engineAt(ctx, p.tally)
	if err == nil {
		p.files, err = engine.files.of(first.name)
	}
	if err == nil && p.files != nil {
		p.contents, _ = engine.contents.of(first.name) // without them, checkAlters takes the worst
		p.altering, err = engine.alters(first.name)
	}
	if err != nil {
		return nil, err
	}
	p.term, p.shows = s.primary.term(), s.showsOf(first, p.files)
	var after tally
	unshown := f.betweenPolls(ctx, func(ctx context.Context) (err error) {
		if p.shown, err = s.show(ctx, p.shows); err == nil {
			after, err = s.readTally(ctx)
		}
		return err
	})
	if p.table, p.exposed = first, !over || !after.sameDDL(p.tally); p.exposed {
		if p.table, err = s.describeGuardable(ctx, s.follows, lookup); err != nil {
			return nil, err
		}
	}
	if p.format, err = s.checkTriggers(ctx, s.follows, p.table, p.files); err != nil {
		return nil, err
	}
	if unshown != nil || !slices.Equal(p.shows, s.showsOf(p.table, p.files)) {
		return nil, errors.Join(fmt.Errorf("%s changed while it was being described", p.name), unshown)
	}
	created, err := strconv.ParseFloat(p.shown[0], 64)
	if err != nil {
		return nil, fmt.Errorf("reading when %s was created: %w", p.name, err)
	}
	p.source, p.created = s.tableDigest(p.name.table), time.Unix(int64(created), 0)
	return p, nil
}

func (f *triggers) catchUp(ctx context.Context) error {
	err := f.poll(ctx)
	if err == nil && f.recording != nil {
		err = f.lookForDDL(ctx, f.recording.tally)
	}
	// This comes last, since any of those queries may have found another primary.
	for _, p := range f.Members() {
		if cause := context.Cause(p.term.over); cause != nil {
			f.Lose(p, cause)
		}
	}
	return err
}

// poll delivers the new entries. A gap ends the recording, and every subscription.
func (f *triggers) poll(ctx context.Context) error {
	r := f.recording
	if r == nil {
		return nil
	}
	switch err := r.poll(ctx, f.deliver); {
	case err == nil:
		r.polled = time.Now()
	case hasCode(err, wire.ER_NO_SUCH_TABLE):
		f.endRecording()
		f.LoseAll(fmt.Errorf("the triggers' change table is gone: %w", err))
	case errors.Is(err, changetable.ErrGap):
		f.endRecording()
		for _, p := range f.Members() {
			f.Lose(p, cmp.Or(context.Cause(p.term.over), err))
		}
	default:
		return fmt.Errorf("polling for changes: %w", err)
	}
	return nil
}

func (f *triggers) deliver(ctx context.Context, entries []entry) error {
	bySource := map[string][]entry{}
	for _, e := range entries {
		bySource[e.source] = append(bySource[e.source], e)
	}
	for _, p := range f.Members() {
		if err := p.deliver(ctx, bySource[p.source]); err != nil {
			return err
		}
	}
	return nil
}
