package doorgorm

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// maxWait is the longest that a write waits for the feed. By then a guard that has had no
// word from it no longer trusts its values.
const maxWait = time.Second

const (
	pluginName = "doorlist:read_your_writes"
	commitName = "gorm:commit_or_rollback_transaction"
)

// A Syncer is a [doorlist.Guard], or [doorlist.Shards].
type Syncer interface {
	Sync(ctx context.Context) error
}

// ReadYourWrites returns a plugin for [gorm.DB.Use], after which the guards reflect
// each Create, Update, Delete and Exec once it has returned, and each transaction once it
// has committed. Use it once, on the handle that [gorm.Open] returned.
//
// Each commit waits for one barrier, for up to a second. If that fails, the write
// has still succeeded, and GORM's logger gets a warning.
//
// It does not see a write that Raw makes outside a transaction, nor the commit of one that
// began on another pool, as within [gorm.DB.Connection]. Call Sync after those.
func ReadYourWrites(guards ...Syncer) gorm.Plugin { return &plugin{guards: slices.Clone(guards)} }

type plugin struct {
	guards []Syncer
	log    logger.Interface
}

func (*plugin) Name() string { return pluginName }

func (p *plugin) Initialize(orm *gorm.DB) error {
	p.log = orm.Logger
	// GORM has no callback for a commit, so its pool must tell.
	if prepared, ok := orm.ConnPool.(*gorm.PreparedStmtDB); ok {
		prepared.ConnPool = &pool{prepared.ConnPool, p}
	} else {
		orm.ConnPool = &pool{orm.ConnPool, p}
		orm.Statement.ConnPool = orm.ConnPool
	}
	on := orm.Callback()
	return errors.Join(
		on.Create().Before(commitName).Register(pluginName+":note", noteTransaction),
		on.Update().Before(commitName).Register(pluginName+":note", noteTransaction),
		on.Delete().Before(commitName).Register(pluginName+":note", noteTransaction),
		on.Create().After("*").Register(pluginName, p.afterWrite),
		on.Update().After("*").Register(pluginName, p.afterWrite),
		on.Delete().After("*").Register(pluginName, p.afterWrite),
		on.Raw().After("*").Register(pluginName, p.afterWrite),
	)
}

// commitWaited is a key of a statement's settings, which its clones inherit.
type commitWaited struct{ statement *gorm.Statement }

// noteTransaction spares a second wait to a write whose own commit will have waited.
func noteTransaction(db *gorm.DB) {
	if commitWaits(db.Statement.ConnPool) {
		db.Statement.Settings.Store(commitWaited{db.Statement}, true)
	}
}

func commitWaits(conn gorm.ConnPool) bool {
	if prepared, ok := conn.(*gorm.PreparedStmtTX); ok {
		return commitWaits(prepared.Tx)
	}
	_, waits := conn.(*transaction)
	return waits
}

func (p *plugin) afterWrite(db *gorm.DB) {
	_, waited := db.Statement.Settings.LoadAndDelete(commitWaited{db.Statement})
	_, uncommitted := db.Statement.ConnPool.(gorm.TxCommitter)
	// Even a write that failed may have committed, as when only its hook did.
	if !waited && !uncommitted && !db.DryRun {
		p.sync(db.Statement.Context)
	}
}

// sync asks all guards at once, so that those of one database share a barrier.
func (p *plugin) sync(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxWait)
	defer cancel()
	var syncing sync.WaitGroup
	for _, guard := range p.guards {
		syncing.Go(func() {
			if err := guard.Sync(ctx); err != nil {
				p.log.Warn(ctx, "doorlist may serve a row as it was before this write: %v", err)
			}
		})
	}
	syncing.Wait()
}

// A pool begins transactions whose commits wait for the guards.
type pool struct {
	gorm.ConnPool
	plugin *plugin
}

func (p *pool) BeginTx(ctx context.Context, options *sql.TxOptions) (conn gorm.ConnPool, err error) {
	switch beginner := p.ConnPool.(type) {
	case gorm.TxBeginner:
		conn, err = beginner.BeginTx(ctx, options)
	case gorm.ConnPoolBeginner:
		conn, err = beginner.BeginTx(ctx, options)
	default:
		err = gorm.ErrInvalidTransaction
	}
	tx, ok := conn.(gorm.Tx)
	if err != nil || !ok || options != nil && options.ReadOnly {
		return conn, err
	}
	return &transaction{tx, p, ctx}, nil
}

// GetDBConn keeps [gorm.DB.DB] working.
func (p *pool) GetDBConn() (*sql.DB, error) {
	return (&gorm.DB{Config: &gorm.Config{ConnPool: p.ConnPool}}).DB()
}

type transaction struct {
	gorm.Tx
	pool *pool
	ctx  context.Context
}

func (t *transaction) Commit() error {
	err := t.Tx.Commit()
	if err == nil {
		t.pool.plugin.sync(t.ctx)
	}
	return err
}

func (t *transaction) GetDBConn() (*sql.DB, error) { return t.pool.GetDBConn() }
