-- The trigger that setup makes for the lookups of one table. Later versions must go on following it.

CREATE TABLE shared (a int PRIMARY KEY, b text UNIQUE);

CREATE FUNCTION doorlist_feed.keys_ac6a75b48644() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET bytea_output = hex SET DateStyle = ISO AS $body$
DECLARE
    lease int8 := (SELECT last_value FROM doorlist_feed.lease);
    old_values text[];
    new_values text[];
    field text;
    pair text[];
BEGIN
    IF date_part('epoch', clock_timestamp()) > lease THEN
        PERFORM setval('doorlist_feed.lapsed', lease) FROM doorlist_feed.lapsed WHERE last_value <> lease;
        RETURN NULL;
    END IF;
    BEGIN
        old_values := ARRAY[CASE WHEN OLD."a" IS NOT NULL THEN concat(OLD."a") END, CASE WHEN OLD."b" IS NOT NULL THEN concat(OLD."b") END];
        new_values := ARRAY[CASE WHEN NEW."a" IS NOT NULL THEN concat(NEW."a") END, CASE WHEN NEW."b" IS NOT NULL THEN concat(NEW."b") END];
    EXCEPTION WHEN undefined_column OR datatype_mismatch THEN -- one was altered, and the others must still be recorded
        old_values := NULL;
        FOR field IN SELECT json_array_elements_text(TG_ARGV[0]::json) LOOP
            BEGIN
                EXECUTE format('SELECT ARRAY[(SELECT CASE WHEN %1$I IS NOT NULL THEN concat(%1$I) END FROM (SELECT ($1).*) r),
                    (SELECT CASE WHEN %1$I IS NOT NULL THEN concat(%1$I) END FROM (SELECT ($2).*) r)]', field) INTO pair USING OLD, NEW;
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
$body$;

CREATE TRIGGER doorlist_keys AFTER INSERT OR UPDATE OR DELETE ON shared FOR EACH ROW EXECUTE FUNCTION doorlist_feed.keys_ac6a75b48644('["a", "b"]');

ALTER TABLE shared ENABLE ALWAYS TRIGGER doorlist_keys;
