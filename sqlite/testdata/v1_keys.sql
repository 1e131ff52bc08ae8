CREATE TABLE items (id INTEGER PRIMARY KEY, tenant INT, sku TEXT, UNIQUE (tenant, sku));
CREATE TABLE doorlist_changes_v1 (seq INTEGER PRIMARY KEY, stamp INTEGER DEFAULT (random()), source TEXT, op TEXT, k);
CREATE TRIGGER doorlist_changes_v1_prune AFTER INSERT ON doorlist_changes_v1 WHEN NEW.seq % 256 = 0 BEGIN
  DELETE FROM doorlist_changes_v1 WHERE seq <= NEW.seq - 100000;
END;
CREATE TRIGGER doorlist_feb8ca4e00d5_insert AFTER INSERT ON "items" BEGIN
  INSERT INTO doorlist_changes_v1 (source, op, k) SELECT '`items`.`id`,`sku`+`tenant`', 'w', CASE typeof(NEW."id") WHEN 'text' THEN 'T' || hex(NEW."id") ELSE quote(NEW."id") END || ',' || CASE typeof(NEW."sku") WHEN 'text' THEN 'T' || hex(NEW."sku") ELSE quote(NEW."sku") END || ',' || CASE typeof(NEW."tenant") WHEN 'text' THEN 'T' || hex(NEW."tenant") ELSE quote(NEW."tenant") END;
END;
CREATE TRIGGER doorlist_feb8ca4e00d5_update AFTER UPDATE ON "items" BEGIN
  INSERT INTO doorlist_changes_v1 (source, op, k) SELECT '`items`.`id`,`sku`+`tenant`', 'd', CASE typeof(OLD."id") WHEN 'text' THEN 'T' || hex(OLD."id") ELSE quote(OLD."id") END || ',' || CASE typeof(OLD."sku") WHEN 'text' THEN 'T' || hex(OLD."sku") ELSE quote(OLD."sku") END || ',' || CASE typeof(OLD."tenant") WHEN 'text' THEN 'T' || hex(OLD."tenant") ELSE quote(OLD."tenant") END WHERE (OLD."id" IS NOT NEW."id" OR OLD."sku" IS NOT NEW."sku" OR OLD."tenant" IS NOT NEW."tenant");
  INSERT INTO doorlist_changes_v1 (source, op, k) SELECT '`items`.`id`,`sku`+`tenant`', 'w', CASE typeof(NEW."id") WHEN 'text' THEN 'T' || hex(NEW."id") ELSE quote(NEW."id") END || ',' || CASE typeof(NEW."sku") WHEN 'text' THEN 'T' || hex(NEW."sku") ELSE quote(NEW."sku") END || ',' || CASE typeof(NEW."tenant") WHEN 'text' THEN 'T' || hex(NEW."tenant") ELSE quote(NEW."tenant") END;
END;
CREATE TRIGGER doorlist_feb8ca4e00d5_delete AFTER DELETE ON "items" BEGIN
  INSERT INTO doorlist_changes_v1 (source, op, k) SELECT '`items`.`id`,`sku`+`tenant`', 'd', CASE typeof(OLD."id") WHEN 'text' THEN 'T' || hex(OLD."id") ELSE quote(OLD."id") END || ',' || CASE typeof(OLD."sku") WHEN 'text' THEN 'T' || hex(OLD."sku") ELSE quote(OLD."sku") END || ',' || CASE typeof(OLD."tenant") WHEN 'text' THEN 'T' || hex(OLD."tenant") ELSE quote(OLD."tenant") END;
END;
CREATE TRIGGER doorlist_feb8ca4e00d5_insert_over BEFORE INSERT ON "items" BEGIN
  INSERT INTO doorlist_changes_v1 (source, op, k) SELECT '`items`.`id`,`sku`+`tenant`', 'w', CASE typeof("items"."id") WHEN 'text' THEN 'T' || hex("items"."id") ELSE quote("items"."id") END || ',' || CASE typeof("items"."sku") WHEN 'text' THEN 'T' || hex("items"."sku") ELSE quote("items"."sku") END || ',' || CASE typeof("items"."tenant") WHEN 'text' THEN 'T' || hex("items"."tenant") ELSE quote("items"."tenant") END FROM "items" WHERE "items"."tenant" = NEW."tenant" COLLATE "BINARY" AND "items"."sku" = NEW."sku" COLLATE "BINARY";
  INSERT INTO doorlist_changes_v1 (source, op, k) SELECT '`items`.`id`,`sku`+`tenant`', 'w', CASE typeof("items"."id") WHEN 'text' THEN 'T' || hex("items"."id") ELSE quote("items"."id") END || ',' || CASE typeof("items"."sku") WHEN 'text' THEN 'T' || hex("items"."sku") ELSE quote("items"."sku") END || ',' || CASE typeof("items"."tenant") WHEN 'text' THEN 'T' || hex("items"."tenant") ELSE quote("items"."tenant") END FROM "items" WHERE "items"."id" = NEW."id";
END;
CREATE TRIGGER doorlist_feb8ca4e00d5_update_over BEFORE UPDATE ON "items" BEGIN
  INSERT INTO doorlist_changes_v1 (source, op, k) SELECT '`items`.`id`,`sku`+`tenant`', 'w', CASE typeof("items"."id") WHEN 'text' THEN 'T' || hex("items"."id") ELSE quote("items"."id") END || ',' || CASE typeof("items"."sku") WHEN 'text' THEN 'T' || hex("items"."sku") ELSE quote("items"."sku") END || ',' || CASE typeof("items"."tenant") WHEN 'text' THEN 'T' || hex("items"."tenant") ELSE quote("items"."tenant") END FROM "items" WHERE "items"."tenant" = NEW."tenant" COLLATE "BINARY" AND "items"."sku" = NEW."sku" COLLATE "BINARY" AND ("items"."id" IS NOT OLD."id" OR "items"."sku" IS NOT OLD."sku" OR "items"."tenant" IS NOT OLD."tenant");
  INSERT INTO doorlist_changes_v1 (source, op, k) SELECT '`items`.`id`,`sku`+`tenant`', 'w', CASE typeof("items"."id") WHEN 'text' THEN 'T' || hex("items"."id") ELSE quote("items"."id") END || ',' || CASE typeof("items"."sku") WHEN 'text' THEN 'T' || hex("items"."sku") ELSE quote("items"."sku") END || ',' || CASE typeof("items"."tenant") WHEN 'text' THEN 'T' || hex("items"."tenant") ELSE quote("items"."tenant") END FROM "items" WHERE "items"."id" = NEW."id" AND ("items"."id" IS NOT OLD."id" OR "items"."sku" IS NOT OLD."sku" OR "items"."tenant" IS NOT OLD."tenant");
END;
INSERT INTO doorlist_changes_v1 (source, op, k) VALUES ('', 'x', NULL);
