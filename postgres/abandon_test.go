package postgres

import "testing"

func TestASlotWithNoSubscriptionIsGivenUp(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.create("t")
	const slots = "SELECT coalesce(string_agg(slot_name, ' '), '') FROM pg_replication_slots WHERE database = current_database()"
	r := f.follow("t", "")
	first := value[string](f, slots)
	f.exec("TRUNCATE t")
	f.expectLost(r)
	r = f.follow("t", "")
	if again := value[string](f, slots); again != first {
		t.Errorf("following again after DDL replaced the slot %s by %s", first, again)
	}

	r.Close()
	f.until("the slot is dropped", func() bool { return value[string](f, slots) == "" })
	r = f.follow("t", "")
	f.exec("INSERT INTO t VALUES (1)")
	f.expect(r, "+1")
}
