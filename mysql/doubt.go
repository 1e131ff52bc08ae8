package mysql

import (
	"context"
	"errors"
	"slices"
)

// A doubt is a snapshot of MariaDB's that was taken as visible with no proof. If
// that was wrong, a commit before it finishes later, and the server then counts
// one commit more than the log has after it.
type doubt struct {
	snapshot
	ends []position // of the commits that the stream has passed since
}

var errSettledEarly = errors.New("a commit that coincided with a rotation of the binary log became visible late")

// assume records a doubt, unless a later commit is there to wait for instead.
func (s *stream) assume(at snapshot) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at.before(s.progress.lastCommit) {
		return false
	}
	s.doubts = append(s.doubts, &doubt{snapshot: at})
	return true
}

// checkDoubts ends the subscriptions if a doubt has come true, so that what was
// read too early is dropped. It forgets those that a later commit has cleared.
func (s *stream) checkDoubts(ctx context.Context) error {
	s.mu.Lock()
	earlier := slices.Clone(s.doubts)
	s.mu.Unlock()
	if len(earlier) == 0 {
		return nil
	}
	now, err := s.server.readSnapshot(ctx)
	if err != nil || now == earlier[0].snapshot {
		return err
	}
	if err := s.reachEnd(ctx); err != nil {
		return err
	}
	wrong := false
	s.mu.Lock()
	s.doubts = slices.DeleteFunc(s.doubts, func(d *doubt) bool {
		if !slices.Contains(earlier, d) {
			return false
		}
		logged := slices.IndexFunc(d.ends, now.before)
		if logged < 0 {
			logged = len(d.ends)
		}
		late := now.commits > d.commits+uint64(logged)
		wrong = wrong || late
		return late || logged > 0
	})
	s.mu.Unlock()
	if wrong {
		s.loseAll(errSettledEarly)
	}
	return nil
}
