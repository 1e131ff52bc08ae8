package torture

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/doorlist-go/doorlist"
)

const (
	fleetSize = 4
	// leaseLife is how long a lost reader keeps another from taking its place.
	leaseLife = 3 * time.Second
)

// A relayedDawdler keeps the methods by which a guard knows that it is in a fleet.
type relayedDawdler struct {
	dawdler
	doorlist.RelayedSource
}

func (in *instance) place() doorlist.FleetStats { return in.life.Load().guards[byKey].Stats().Fleet }

func (r *run) readers() []*instance {
	return slices.DeleteFunc(slices.Clone(r.instances), func(in *instance) bool { return in.place().Role != "reader" })
}

// settled fails while any instance has yet to change its role or its reader,
// which opens its guard for a moment.
func (r *run) settled(ctx context.Context) error {
	var readers []string
	for _, in := range r.readers() {
		readers = append(readers, in.place().ID)
	}
	for _, in := range r.instances {
		p := in.place()
		if len(readers) != 2 || p.Readers != 2 || !slices.Contains(readers, p.Reader) || p.Role == "reader" && p.Reader != p.ID {
			return fmt.Errorf("the readers are %v, and guard %d has %+v", readers, in.number, p)
		}
		if err := in.live(ctx); err != nil {
			return err
		}
	}
	return nil
}

// busyReader returns a reader that has a member, and that member.
func (r *run) busyReader() (reader, member *instance) {
	r.eventually("a member and its reader", func(context.Context) error {
		member = r.instances[r.random.IntN(len(r.instances))]
		for _, reader = range r.readers() {
			if reader != member && reader.place().ID == member.place().Reader {
				return nil
			}
		}
		return fmt.Errorf("guard %d has %+v", member.number, member.place())
	})
	return reader, member
}

// kill stops an instance with no word to the others.
func (in *instance) kill() {
	_ = in.life.Load().redis.Close() // stop would ignore the error too
	in.proxy.Cut()
	in.stop()
}

// untilDeserted spoils a reader until a member has left it, and at times until its
// lease is another's. It then comes back with all that it had yet to send.
func untilDeserted(spoil func(reader *instance) (heal func())) func(*run) {
	return func(r *run) {
		reader, member := r.busyReader()
		id := reader.place().ID
		defer spoil(reader)()
		r.eventually("a member to leave its reader", func(ctx context.Context) error {
			if member.place().Reader == id {
				return fmt.Errorf("guard %d stays with guard %d", member.number, reader.number)
			}
			return member.live(ctx)
		})
		if r.random.IntN(3) == 0 {
			time.Sleep(leaseLife)
		}
	}
}

func (in *instance) stallRedis() (heal func()) { return in.link.stall() }

func (in *instance) stallDatabase() (heal func()) {
	in.proxy.Stall()
	return in.proxy.Heal
}

func (in *instance) pause() (resume func()) {
	healRedis, healDatabase := in.stallRedis(), in.stallDatabase()
	return func() { healRedis(); healDatabase() }
}

func killReaders(r *run, readers ...*instance) {
	for _, in := range readers {
		in.kill()
	}
	r.linger()
	for _, in := range readers {
		in.start()
	}
}

func fleetFaults() []fault {
	return []fault{
		{name: "reader killed", inject: func(r *run) {
			reader, _ := r.busyReader()
			killReaders(r, reader)
		}},
		{name: "both readers killed", inject: func(r *run) { killReaders(r, r.readers()...) }},
		{name: "reader paused", inject: untilDeserted((*instance).pause)},
		{name: "reader cut off from Redis", inject: untilDeserted((*instance).stallRedis)},
		{name: "reader cut off from the database", inject: untilDeserted((*instance).stallDatabase)},
		{name: "messages delayed", inject: func(r *run) {
			for _, in := range r.victims() {
				defer in.stallRedis()()
			}
			r.linger()
		}},
		{name: "messages lost", inject: func(r *run) {
			for _, in := range r.victims() {
				defer in.stallRedis()()
				defer in.link.cut()
			}
			time.Sleep(100 * time.Millisecond)
		}},
	}
}

// openingMembers marks the faults of Redis as they are in a fleet.
func openingMembers(faults []fault) []fault {
	for i := range faults {
		faults[i].harmless = false
	}
	return faults
}
