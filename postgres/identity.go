package postgres

import (
	"context"
	"fmt"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// identityState is what decides whether the log holds a row's old key.
type identityState struct {
	name     string
	identity string
	hasKey   bool // the identity's index holds the key's columns
	// fullBreaks is set if under REPLICA IDENTITY FULL the server would refuse
	// updates, because some publication omits a column.
	fullBreaks bool
}

func (f *logFeed) checkIdentity(ctx context.Context, t *table, r *review) error {
	const check = "replica identity"
	leaves, err := sqldb.Collect(ctx, f.db.control, func(s *identityState) []any {
		return []any{&s.name, &s.identity, &s.hasKey, &s.fullBreaks}
	}, `
		SELECT format('%s.%I', relnamespace::regnamespace, relname), relreplident::text,
			$2::text[]::name[] <@ ARRAY(SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
				WHERE indrelid = c.oid AND indimmediate AND indisvalid
					AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END),
			EXISTS (SELECT FROM pg_publication_rel m WHERE prrelid = ANY ($1) AND to_jsonb(m) ->> 'prattrs' IS NOT NULL)
				OR current_setting('server_version_num')::int >= 180000
					AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped)
		FROM pg_class c WHERE oid = ANY ($1) AND relkind = 'r' ORDER BY oid`, t.oids(), t.keyColumns())
	if err != nil {
		return err
	}
	if t.root().kind == partitionedTable {
		var identified bool
		err := f.db.control.QueryRowContext(ctx,
			`SELECT EXISTS (SELECT FROM pg_index WHERE indrelid = $1 AND indisprimary AND indimmediate)`, t.root().oid).Scan(&identified)
		if err != nil {
			return err
		}
		if !identified {
			r.reject(check, t.root().name+" has no primary key or a deferrable one, so once it is published a new partition could not be updated",
				"add a primary key that is not deferrable, or "+useTriggers)
			return nil
		}
	}
	before := len(r.Report)
	note := "REPLICA IDENTITY FULL makes each UPDATE and DELETE log the whole old row, so that its old key is known. " +
		"From PostgreSQL 18 on, they then fail if the table is given a virtual generated column."
	for _, leaf := range leaves {
		full := "ALTER TABLE " + leaf.name + " REPLICA IDENTITY FULL"
		missing := fmt.Sprintf("the log omits the old %q of an updated or deleted row of %s", t.keyName(), leaf.name)
		switch {
		case leaf.hasKey, leaf.identity == "f" && !leaf.fullBreaks:
		case leaf.fullBreaks:
			r.Refuse(check, "the old key of "+leaf.name+" must be logged, but under REPLICA IDENTITY FULL "+
				"a generated column or a publication's column list makes its updates fail",
				useTriggers+", or make the key's unique index the table's replica identity, if the key is NOT NULL and every publication has it")
		case leaf.identity != "d": // someone chose it, so setup leaves it alone
			r.Refuse(check, missing, full+";"+orTriggersAfterSQL)
		default:
			r.install(check, missing, full+";\n-- Or leave this to doorlist setup, which can also undo it.", note, full)
			listed, err := f.published(ctx, identityRecord, leaf.name)
			if err != nil {
				return err
			}
			if !listed {
				r.plan.Statements = append(r.plan.Statements, publish(identityRecord, "(publish = '')", leaf.name)...)
			}
			note = ""
		}
	}
	if len(r.Report) == before {
		r.Pass(check, "the log holds the old key of each changed row")
	}
	return nil
}
