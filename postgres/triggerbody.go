package postgres

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A table has one trigger, which records the key columns of all its lookups. Its
// argument is their names as a JSON array, and goes in key_column; old_key and new_key
// are JSON arrays of their text. So a reader needs nothing but the row, and a doorlist
// that knows only triggers for one column passes over it.
const keysTrigger = "doorlist_keys"

// leaseBody begins a trigger's work. While no doorlist renews the lease it only notes
// which lease lapsed, so the change table stops growing with no pruning by writers.
// It avoids nextval, which would change the application's lastval().
const leaseBody = `
BEGIN
    IF date_part('epoch', clock_timestamp()) > lease THEN
        PERFORM setval('doorlist_feed.lapsed', lease) FROM doorlist_feed.lapsed WHERE last_value <> lease;
        RETURN NULL;
    END IF;
    BEGIN`

// keysBody takes two lists of valueSQL, and must never fail or wait. Both
// formats mean the same to Go and to the server's format(). The fallback names a column
// bare: once it is gone, the server would read ($1).rank as the call rank($1).
const (
	valueSQL = "CASE WHEN %s IS NOT NULL THEN concat(%s) END"
	keysBody = `
DECLARE
    lease int8 := (SELECT last_value FROM doorlist_feed.lease);
    old_values text[];
    new_values text[];
    field text;
    pair text[];` + leaseBody + `
        old_values := ARRAY[%s];
        new_values := ARRAY[%s];
    EXCEPTION WHEN undefined_column OR datatype_mismatch THEN -- one was altered, and the others must still be recorded
        old_values := NULL;
        FOR field IN SELECT json_array_elements_text(TG_ARGV[0]::json) LOOP
            BEGIN
                EXECUTE format('SELECT ARRAY[(SELECT CASE WHEN %%1$I IS NOT NULL THEN concat(%%1$I) END FROM (SELECT ($1).*) r),
                    (SELECT CASE WHEN %%1$I IS NOT NULL THEN concat(%%1$I) END FROM (SELECT ($2).*) r)]', field) INTO pair USING OLD, NEW;
            EXCEPTION WHEN undefined_column THEN
                pair := NULL;
            END;
            old_values := array_append(old_values, pair[1]);
            new_values := array_append(new_values, pair[2]);
        END LOOP;
    END;
    INSERT INTO doorlist_feed.changes (relation, key_column, old_key, new_key) VALUES (TG_RELID, TG_ARGV[0],
        CASE WHEN TG_OP <> 'INSERT' THEN to_json(old_values) END, CASE WHEN TG_OP <> 'DELETE' THEN to_json(new_values) END);
    RETURN NULL;
END
`
)

// columnBody is that of a trigger for the one column %[1]s, named %[2]s. Setup no
// longer makes these, and they are followed where they are installed.
const columnBody = `
DECLARE
    lease int8 := (SELECT last_value FROM doorlist_feed.lease);
    keys text[];` + leaseBody + `
        keys := ARRAY[CASE WHEN OLD.%[1]s IS NOT NULL THEN concat(OLD.%[1]s) END,
                      CASE WHEN NEW.%[1]s IS NOT NULL THEN concat(NEW.%[1]s) END];
    EXCEPTION
        WHEN undefined_column THEN -- renamed or dropped, which doorlist sees in the catalog
            RETURN NULL;
        WHEN datatype_mismatch THEN -- altered since this session planned the line above
            EXECUTE format('SELECT ARRAY[CASE WHEN ($1).%%1$I IS NOT NULL THEN concat(($1).%%1$I) END,
                CASE WHEN ($2).%%1$I IS NOT NULL THEN concat(($2).%%1$I) END]', %[2]s) INTO keys USING OLD, NEW;
    END;
    INSERT INTO doorlist_feed.changes (relation, key_column, old_key, new_key) VALUES (TG_RELID, %[2]s, keys[1], keys[2]);
    RETURN NULL;
END
`

// argumentSQL is the argument of a row of pg_trigger, if it has just one.
const argumentSQL = `CASE tgnargs WHEN 1 THEN convert_from(btrim(tgargs, decode('00', 'hex')), getdatabaseencoding()) END`

// extendBody adds columns to a table's trigger. The server works out the whole list,
// so that the plans for several lookups can be made before any is applied. It leaves
// alone a function that is right, since other tables may be followed through it.
const extendBody = `
DECLARE
    target regclass := %s;
    wanted name[] := ARRAY[%s];
    template text := %s;
    value text := %s;
    earlier regprocedure;
    names jsonb;
    body text;
    routine text;
BEGIN
    EXECUTE format('LOCK ONLY %%s IN SHARE ROW EXCLUSIVE MODE', target);
    SELECT tgfoid, ` + argumentSQL + `
        INTO earlier, names FROM pg_trigger WHERE tgrelid = target AND tgname = '` + keysTrigger + `';
    SELECT jsonb_agg(attname ORDER BY attname), format(template,
            string_agg(format(value, 'OLD.' || quoted, 'OLD.' || quoted), ', ' ORDER BY attname),
            string_agg(format(value, 'NEW.' || quoted, 'NEW.' || quoted), ', ' ORDER BY attname))
        INTO names, body FROM pg_attribute, concat('"', replace(attname, '"', '""'), '"') quoted
        WHERE attrelid = target AND (attname = ANY (wanted) OR names ? attname);
    routine := 'doorlist_feed.keys_' || left(encode(sha256(convert_to(body, 'UTF8')), 'hex'), 12) || '()';
    IF NOT EXISTS (SELECT FROM pg_proc WHERE oid = to_regprocedure(routine) AND prosrc = body) THEN
        EXECUTE format('CREATE OR REPLACE FUNCTION %%s RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
            SET search_path = pg_catalog, pg_temp SET bytea_output = hex SET DateStyle = ISO AS %%L', routine, body);
        EXECUTE format('GRANT EXECUTE ON FUNCTION %%s TO PUBLIC', routine); -- whoever adds a partition needs it
    END IF;
    EXECUTE format('CREATE OR REPLACE TRIGGER ` + keysTrigger + ` AFTER INSERT OR UPDATE OR DELETE ON %%s
        FOR EACH ROW EXECUTE FUNCTION %%s(%%L)', target, rtrim(routine, '()'), names);
    IF starts_with(earlier::text, 'doorlist_feed.keys_') AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgfoid = earlier) THEN
        EXECUTE format('DROP FUNCTION %%s', earlier);
    END IF;
END
`

func extendTrigger(relation string, columns []string) string {
	names := make([]string, len(columns))
	for i, name := range columns {
		names[i] = escapedLiteral(name)
	}
	return "DO " + dollarQuote(fmt.Sprintf(extendBody, escapedLiteral(relation), strings.Join(names, ", "), dollarQuote(keysBody), literal(valueSQL)))
}

// A trigger is one that setup made, and that fires for every write.
type trigger struct {
	relation       uint32
	argument, body string
}

// columns returns what a [keysTrigger] records, or nil if it is another or was edited.
func (tr trigger) columns() (names []string) {
	if json.Unmarshal([]byte(tr.argument), &names) != nil {
		return nil
	}
	values := func(row string) string {
		list := make([]string, len(names))
		for i, name := range names {
			list[i] = fmt.Sprintf(valueSQL, row+quote(name), row+quote(name))
		}
		return strings.Join(list, ", ")
	}
	if tr.body != fmt.Sprintf(keysBody, values("OLD."), values("NEW.")) {
		return nil
	}
	return names
}

// records reports whether the trigger's rows hold the table's key.
func (tr trigger) records(t *table) bool {
	if name, ok := t.soleColumn(); ok && tr.body == fmt.Sprintf(columnBody, quote(name), escapedLiteral(name)) {
		return true
	}
	return t.placesIn(tr.columns()) != nil
}

// soleColumn returns the key's column if a trigger for one column can record it.
// Such a trigger prints a date in the writer's style.
func (t *table) soleColumn() (name string, ok bool) {
	return t.key[0].name, len(t.key) == 1 && !t.key[0].temporal()
}

// placesIn returns where the key's columns are among names, or nil unless all are.
func (t *table) placesIn(names []string) []int {
	places := make([]int, len(t.key))
	for i, part := range t.key {
		if places[i] = slices.Index(names, part.name); places[i] < 0 {
			return nil
		}
	}
	return places
}

func literal(text string) string { return sqldb.Quote("'", text) }

// escapedLiteral means the same under any standard_conforming_strings.
func escapedLiteral(text string) string { return "E" + literal(strings.ReplaceAll(text, `\`, `\\`)) }

func dollarQuote(text string) string {
	mark := "$body$"
	for strings.Contains(text, mark) {
		mark = "$_" + mark[1:]
	}
	return mark + text + mark
}
