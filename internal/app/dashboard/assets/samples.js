// The last minute of each table's status, and the rates that follow from it.

export const keptSeconds = 60;
export const recentSeconds = 5;

let histories = new Map(); // by table name, oldest first

export const historyOf = (name) => histories.get(name);

export const lookups = (t) => Object.values(t.answers).reduce((a, b) => a + b);
export const queries = (t) => t.loads + t.checks;
export const perSecond = (from, to, counter) => (to.at > from.at ? (counter(to) - counter(from)) / (to.at - from.at) : 0);

// recent returns the two ends of a history's last few seconds.
export function recent(history) {
  const now = history.at(-1);
  return [history.find((sample) => now.at - sample.at <= recentSeconds + 0.5), now];
}

const allChecks = (t) => t.database.barriers + t.database.settles;
const pastCache = (t) => lookups(t) - t.answers.rules - t.answers.local;

// record adds a poll's tables. The feed's checks are counted for the whole
// database, so each table is charged by its lookups that could have needed one.
export function record(tables, at) {
  const earlier = tables.map((table) => {
    const kept = (histories.get(table.name) ?? []).filter((sample) => at - sample.at <= keptSeconds + 1);
    const last = kept.at(-1);
    const restarted = last && (lookups(table) < lookups(last) || allChecks(table) < allChecks(last));
    return restarted ? [] : kept;
  });
  const growth = (counter) => tables.map((table, i) => counter(table) - counter(earlier[i].at(-1) ?? table));
  const weights = [growth(pastCache), growth(lookups)].find((all) => all.some((n) => n > 0)) ?? tables.map(() => 1);
  const total = weights.reduce((a, b) => a + b, 0);
  const newChecks = growth(allChecks);

  histories = new Map(tables.map((table, i) => {
    const checks = (earlier[i].at(-1)?.checks ?? 0) + (newChecks[i] * weights[i]) / total;
    return [table.name, [...earlier[i], { ...table, at, checks }]];
  }));
}
