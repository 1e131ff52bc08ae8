package torture

import (
	"context"
	"fmt"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/app/database"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/doorlist-go/doorlist/setup"
)

// A fault is over when inject returns.
type fault struct {
	name   string
	inject func(*run)
	// harmless says that the guards must stay live and make no errors throughout.
	harmless bool
	// sparesDatabase says that the application's writers must notice nothing.
	sparesDatabase bool
}

func outsideDatabase(faults []fault) []fault {
	for i := range faults {
		faults[i].sparesDatabase = true
	}
	return faults
}

// linger lets a fault last. One time in four it outlasts the second for which a
// guard trusts its values with no word from the feed.
func (r *run) linger() {
	d := time.Duration(50+r.random.IntN(300)) * time.Millisecond
	if r.random.IntN(4) == 0 {
		d += 1100 * time.Millisecond
	}
	time.Sleep(d)
}

// victims returns one instance, or all.
func (r *run) victims() []*instance {
	if n := r.random.IntN(2 * len(r.instances)); n < len(r.instances) {
		return r.instances[n : n+1]
	}
	return r.instances
}

// onNetwork runs during while some instances' proxies are spoilt.
func (r *run) onNetwork(spoil func(*testserver.Proxy), during func()) {
	for _, in := range r.victims() {
		spoil(in.proxy)
		defer in.proxy.Heal()
	}
	during()
}

func networkFaults() []fault {
	lasting := func(spoil func(*testserver.Proxy)) func(*run) {
		return func(r *run) { r.onNetwork(spoil, r.linger) }
	}
	return []fault{
		{name: "connections cut", inject: func(r *run) { r.onNetwork((*testserver.Proxy).Cut, func() {}) }},
		{name: "connections delayed", inject: lasting(func(p *testserver.Proxy) { p.Delay(30 * time.Millisecond) })},
		{name: "connections stalled", inject: lasting((*testserver.Proxy).Stall)},
		{name: "connections black-holed", inject: lasting((*testserver.Proxy).BlackHole)},
	}
}

func guardFaults() []fault {
	return []fault{
		{name: "guards restarted", inject: func(r *run) {
			victims := r.victims()
			for _, in := range victims {
				in.stop()
			}
			r.linger()
			for _, in := range victims {
				in.start()
			}
		}},
		{name: "filter rebuilt", harmless: true, inject: func(r *run) {
			for _, g := range r.victims()[0].life.Load().guards {
				r.eventually("a rebuild", g.Rebuild)
			}
		}},
	}
}

func tableFaults() []fault {
	return []fault{
		{name: "table altered", inject: func(r *run) {
			r.exec(fmt.Sprintf("ALTER TABLE t ADD COLUMN c%d INT %s", r.report.faults, r.server.firstColumn))
		}},
		{name: "table swapped", inject: swapTable},
		{name: "other table altered", harmless: true, inject: func(r *run) {
			r.exec(fmt.Sprintf("CREATE TABLE other%d (id INT PRIMARY KEY)", r.report.faults))
		}},
		{name: "large transaction", inject: func(r *run) {
			r.exec("UPDATE t SET pad = pad + 1 WHERE k < " + r.literal(min(r.firstWarm(), 20_000)))
		}},
	}
}

// swapTable does as an online schema tool does, and the new table holds changes
// that no feed has carried.
func swapTable(r *run) {
	func() {
		r.writes.gate.Lock()
		defer r.writes.gate.Unlock()
		var tx transaction
		tx.add("DELETE FROM shadow WHERE k >= %s", r.literal(r.firstWarm()))
		tx.add("INSERT INTO shadow (k, v, g, shown) SELECT k, v, g, shown FROM t WHERE k >= %s", r.literal(r.firstWarm()))
		for i := range 10 {
			r.put(&tx, "shadow", r.newKey())
			r.put(&tx, "shadow", r.firstHot()+i)
		}
		r.exec(tx.statements...)
		r.must(r.record(tx, func() error {
			r.exec(r.server.swap)
			return nil
		}))
	}()
	r.setUp()
}

// removeSetup leaves writes unrecorded for a while.
func removeSetup(r *run) {
	r.apply(func(ctx context.Context, db *database.DB, l doorlist.Lookup) (setup.Plan, error) {
		return db.PlanRemoval(ctx, l.Table, l.Key)
	})
	r.linger()
	r.setUp()
}

func (r *run) setUp() {
	r.apply(func(ctx context.Context, db *database.DB, l doorlist.Lookup) (setup.Plan, error) {
		return db.PlanLookupSetup(ctx, l)
	})
}

// apply plans anew after a failure, since DDL can lose a deadlock to a writer.
func (r *run) apply(plan func(context.Context, *database.DB, doorlist.Lookup) (setup.Plan, error)) {
	r.Helper()
	r.eventually("set-up", func(ctx context.Context) error {
		db, err := database.Open(ctx, r.server.ownerURL, r.feed)
		if err != nil {
			return err
		}
		defer db.Close()
		for _, lookup := range []doorlist.Lookup{byKey, byPair, byGroup} {
			p, err := plan(ctx, db, lookup)
			if err == nil {
				err = db.Apply(ctx, p)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// exec retries a statement that meets a deadlock or a broken pooled connection.
func (r *run) exec(statements ...string) {
	r.Helper()
	for _, statement := range statements {
		r.eventually(statement, func(ctx context.Context) error {
			_, err := r.server.app.ExecContext(ctx, statement)
			return err
		})
	}
}
