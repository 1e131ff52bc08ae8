CREATE TABLE IF NOT EXISTS `golden`.`doorlist_changes_v2` (id BIGINT PRIMARY KEY, writer BIGINT UNSIGNED NOT NULL, source VARBINARY(32) NOT NULL, op BINARY(1) NOT NULL, k MEDIUMBLOB) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS `golden`.`doorlist_skipped_v2` (id BIGINT PRIMARY KEY) ENGINE = InnoDB;

CREATE PROCEDURE IF NOT EXISTS `golden`.`doorlist_record_v2`(of_source VARBINARY(32), operation BINARY(1), changed_key MEDIUMBLOB) SQL SECURITY INVOKER
BEGIN
  DECLARE holder, tick, attempt BIGINT;
  SET holder = COALESCE(IS_USED_LOCK(CONCAT('doorlist_v2_0_', LEFT(SHA2(DATABASE(), 256), 32))), IS_USED_LOCK(CONCAT('doorlist_v2_1_', LEFT(SHA2(DATABASE(), 256), 32))), IS_USED_LOCK(CONCAT('doorlist_v2_2_', LEFT(SHA2(DATABASE(), 256), 32))), IS_USED_LOCK(CONCAT('doorlist_v2_3_', LEFT(SHA2(DATABASE(), 256), 32)))), attempt = -1;
  IF holder IS NULL THEN
    SET tick = (UUID_SHORT() & 72057594037927935);
    REPLACE INTO doorlist_skipped_v2 VALUES (tick);
    DELETE FROM doorlist_skipped_v2 WHERE id = tick;
    SET holder = COALESCE(IS_USED_LOCK(CONCAT('doorlist_v2_0_', LEFT(SHA2(DATABASE(), 256), 32))), IS_USED_LOCK(CONCAT('doorlist_v2_1_', LEFT(SHA2(DATABASE(), 256), 32))), IS_USED_LOCK(CONCAT('doorlist_v2_2_', LEFT(SHA2(DATABASE(), 256), 32))), IS_USED_LOCK(CONCAT('doorlist_v2_3_', LEFT(SHA2(DATABASE(), 256), 32))));
  END IF;
  IF holder IS NOT NULL THEN
    REPEAT
      SET attempt = LEAST(attempt + 1, 8), tick = (UUID_SHORT() & 72057594037927935) + (64 << 2 * attempt);
      REPLACE INTO doorlist_changes_v2 VALUES (tick * 16 + attempt, CONNECTION_ID(), of_source, operation, changed_key);
    UNTIL (UUID_SHORT() & 72057594037927935) < tick END REPEAT;
  END IF;
END;

DROP TRIGGER IF EXISTS `golden`.`doorlist_v2_e3b98a4da31a_after_insert`;

CREATE TRIGGER `golden`.`doorlist_v2_e3b98a4da31a_after_insert` AFTER INSERT ON `golden`.`t` FOR EACH ROW
BEGIN
  DECLARE CONTINUE HANDLER FOR 1305 BEGIN END;
  IF FALSE THEN DO 'keys 8254c329a928'; END IF;
  CALL doorlist_record_v2('e3b98a4da31a', 'w', CONCAT_WS(',', 'de88200f4a2a', IFNULL(HEX(CAST(CONCAT(NEW.`k`) AS BINARY)), '-')));
END;

DROP TRIGGER IF EXISTS `golden`.`doorlist_v2_e3b98a4da31a_after_update`;

CREATE TRIGGER `golden`.`doorlist_v2_e3b98a4da31a_after_update` AFTER UPDATE ON `golden`.`t` FOR EACH ROW
BEGIN
  DECLARE CONTINUE HANDLER FOR 1305 BEGIN END;
  IF FALSE THEN DO 'keys 8254c329a928'; END IF;
  CALL doorlist_record_v2('e3b98a4da31a', 'u', CONCAT_WS(',', 'de88200f4a2a', IFNULL(HEX(CAST(CONCAT(OLD.`k`) AS BINARY)), '-'), IFNULL(HEX(CAST(CONCAT(NEW.`k`) AS BINARY)), '-')));
END;

DROP TRIGGER IF EXISTS `golden`.`doorlist_v2_e3b98a4da31a_after_delete`;

CREATE TRIGGER `golden`.`doorlist_v2_e3b98a4da31a_after_delete` AFTER DELETE ON `golden`.`t` FOR EACH ROW
BEGIN
  DECLARE CONTINUE HANDLER FOR 1305 BEGIN END;
  IF FALSE THEN DO 'keys 8254c329a928'; END IF;
  CALL doorlist_record_v2('e3b98a4da31a', 'd', CONCAT_WS(',', 'de88200f4a2a', IFNULL(HEX(CAST(CONCAT(OLD.`k`) AS BINARY)), '-')));
END;

DROP TRIGGER IF EXISTS `golden`.`doorlist_v2_e3b98a4da31a_e47125968b3b_before_delete`;

CREATE TRIGGER `golden`.`doorlist_v2_e3b98a4da31a_e47125968b3b_before_delete` BEFORE DELETE ON `golden`.`parent` FOR EACH ROW
BEGIN
  DECLARE CONTINUE HANDLER FOR 1305 BEGIN END;
  CALL doorlist_record_v2('e3b98a4da31a', 'c', 'e47125968b3b_e3b0c44298fc');
END;

DROP TRIGGER IF EXISTS `golden`.`doorlist_v2_e3b98a4da31a_e47125968b3b_after_update`;

CREATE TRIGGER `golden`.`doorlist_v2_e3b98a4da31a_e47125968b3b_after_update` AFTER UPDATE ON `golden`.`parent` FOR EACH ROW
BEGIN
  DECLARE CONTINUE HANDLER FOR 1305 BEGIN END;
  IF NOT (CAST(CONCAT(OLD.`id`) AS BINARY) <=> CAST(CONCAT(NEW.`id`) AS BINARY)) THEN
    CALL doorlist_record_v2('e3b98a4da31a', 'c', 'e47125968b3b_a56145270ce6');
  END IF;
END;
