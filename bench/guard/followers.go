package main

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"golang.org/x/sync/errgroup"
)

func (l *lab) logEnd(ctx context.Context) (end gomysql.Position, err error) {
	var ignored string
	err = l.mariadb.Admin.QueryRowContext(ctx, "SHOW MASTER STATUS").Scan(&end.Name, &end.Pos, &ignored, &ignored)
	return end, err
}

// readLog passes changed the first column of each updated row in the binary log from now on.
func (l *lab) readLog(ctx context.Context, changed func(int64)) (stop func(), err error) {
	from, err := l.logEnd(ctx)
	if err != nil {
		return nil, err
	}
	syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		ServerID: rand.Uint32N(1<<30) + 1<<20, Flavor: gomysql.MariaDBFlavor, Logger: slog.Default(),
		Host: "127.0.0.1", Port: uint16(l.mariadb.Port), User: testserver.MySQLUser, Password: testserver.MySQLPassword,
	})
	stream, err := syncer.StartSync(from)
	if err != nil {
		return nil, err
	}
	go func() {
		for event, err := stream.GetEvent(ctx); err == nil; event, err = stream.GetEvent(ctx) {
			if rows, ok := event.Event.(*replication.RowsEvent); ok {
				for i := 0; i < len(rows.Rows); i += 2 { // before and after
					changed(rows.Rows[i][0].(int64))
				}
			}
		}
	}()
	return syncer.Close, nil
}

// followIdly costs the server the least that any guard could: it discards the
// binary log unread, and sends "DO 0" as often as there are barriers.
func (l *lab) followIdly(ctx context.Context) (stop func() error, err error) {
	from, err := l.logEnd(ctx)
	log, logErr := client.Connect(l.mariadb.Addr(), testserver.MySQLUser, testserver.MySQLPassword, "")
	barriers, barriersErr := client.Connect(l.mariadb.Addr(), testserver.MySQLUser, testserver.MySQLPassword, "")
	if err := errors.Join(err, logErr, barriersErr); err != nil {
		return nil, err
	}
	_, err = log.Execute("SET @master_binlog_checksum = 'NONE', @mariadb_slave_capability = 4")
	dump := binary.LittleEndian.AppendUint32([]byte{4: gomysql.COM_BINLOG_DUMP}, from.Pos)
	dump = binary.LittleEndian.AppendUint32(append(dump, 0, 0), 1<<20+rand.Uint32N(1<<30))
	log.ResetSequence()
	err = errors.Join(err, log.WritePacket(append(dump, from.Name...)))

	ctx, cancel := context.WithCancel(ctx)
	var group errgroup.Group
	group.Go(func() error {
		if n, _ := io.Copy(io.Discard, log.Conn.Conn); n < 10_000 {
			return errors.New("the server did not send its log")
		}
		return nil
	})
	group.Go(func() (err error) {
		for turn := time.Tick(2 * time.Millisecond); ctx.Err() == nil && err == nil; <-turn {
			_, err = barriers.Execute("DO 0")
		}
		return errors.Join(err, log.Close(), barriers.Close())
	})
	return func() error { cancel(); return group.Wait() }, err
}
