// Puts a table's figures on the page.

import { $, arrange, copyOf, show, write, writeState } from "./dom.js";
import { drawChart, drawFlow } from "./draw.js";
import { bytes, count, duration, percent, plural } from "./format.js";
import { keptSeconds, lookups, perSecond, queries, recent, recentSeconds } from "./samples.js";

// With fewer recent lookups, the idle feed's few checks a second would decide the share saved.
const enoughLookups = 50;

const filterKinds = { bitmap: "exact bitmap", bloom: "Bloom" };

const tiers = [
  { name: "rules", title: "Key rules", passed: "valid", detail: () => "refuse invalid keys" },
  { name: "local", title: "Local cache", passed: "miss", detail: (t) => plural(t.values, t.many ? "list" : "row") },
  {
    name: "filter", title: "Filter", passed: "not rejected",
    detail: ({ filter: f }) => ({ none: "not built yet", remote: "kept in Redis" })[f.kind]
      ?? `${filterKinds[f.kind]}, ${plural(f.keys, "key")}, ${bytes(f.bytes)}`,
  },
  { name: "marker", title: "Markers", passed: "none", detail: (t) => `${plural(t.markers, "key")} known absent` },
  { name: "shared", title: "Redis", passed: "miss", detail: () => "shared cache", unused: (t) => !t.shared },
  {
    name: "database", title: "Database", passed: "no answer",
    detail: ({ database: db }) => `${db.loads_running} of ${plural(db.max_loads, "load")} running`,
  },
  {
    name: "none", title: "Failed", unused: (t) => t.answers.none === 0,
    detail: (t) => `${count(t.shed)} shed, ${plural(t.load_errors, "failed load")}`,
  },
];

const alertTexts = {
  false_positives: "Too many absent keys pass the filter.",
  open: "The guard has stayed open: absent keys reach the database.",
  overloaded: "The database's budget is spent, and lookups are being shed.",
  loads_failing: "Loads from the database are failing: read the server's log.",
  audit_mismatch: "The audit found a wrong answer. The filter is being rebuilt.",
  no_second_reader: "The fleet has no second reader: start another process whose account can follow the database.",
};

export const alertsOf = (table) => table.alerts.map((kind) => alertTexts[kind] ?? kind);
export const tierTitle = (name) => tiers.find((tier) => tier.name === name)?.title ?? name;

// renderTable takes a table's samples, oldest first, whether the last is current, and a trace's path.
export function renderTable(samples, known, traced) {
  const [before, now] = recent(samples);
  write($("name"), now.name);
  writeState($("state"), known ? now.state : "unknown");
  write($("reason"), known ? now.reason : `last seen ${now.state}: ${now.reason}`);
  show("fleet", now.fleet ? placeIn(now.fleet) : "");
  const refusal = now.refused ? ["The guard stays open until the fix above is applied."] : [];
  show("alerts", [...refusal, ...alertsOf(now)].join("\n"));
  renderFigures(before, now);
  renderPath(before, now, traced);
  renderCharts(samples);
}

function placeIn({ role, id, reader, readers, size }) {
  const source = role === "reader" ? "" : reader ? ` Its reader is ${reader}.` : " It has no reader.";
  return `${id} is a ${role} in a fleet of ${count(size)}, with ${plural(readers, "reader")}.${source}`;
}

function renderFigures(before, now) {
  const figure = (id, value, note) => {
    write($(id), value);
    write($(`${id}-note`), note);
  };
  const rate = (counter) => `${count(perSecond(before, now, counter))}/s`;
  figure("lookups", rate(lookups), `${count(lookups(now))} since the start`);
  figure("queries", rate(queries), `loads ${rate((t) => t.loads)}, its share of feed checks ${rate((t) => t.checks)}`);

  const [asked, failed, cost] = [lookups, (t) => t.answers.none, queries].map((counter) => counter(now) - counter(before));
  if (asked < enoughLookups) figure("saved", "–", `too few lookups in the last ${recentSeconds} s to tell`);
  else figure("saved", percent(Math.max(0, asked - failed - cost) / asked), `${plural(asked, "lookup")} cost ${plural(Math.round(cost), "query", "queries")}`);

  figure("lag", duration(now.lag_seconds), `${plural(now.changes, "change")} followed`);
  if (now.sweep_age_seconds) figure("sweep", `${duration(now.sweep_age_seconds)} ago`, "older unlogged inserts are found");
  else figure("sweep", "–", "none has ended yet");
}

function renderPath(before, now, traced) {
  // An idle table shows its totals instead of an empty picture.
  const busy = lookups(now) > lookups(before);
  const total = lookups(now) - (busy ? lookups(before) : 0);
  const shareOf = (name) => (total ? (now.answers[name] - (busy ? before.answers[name] : 0)) / total : 0);
  write($("window"), `share of lookups that each tier answered ${busy ? `in the last ${recentSeconds} s` : "since the start"}`);

  const path = tiers.filter((tier) => !tier.unused?.(now)).map((tier, place) => ({ ...tier, place, share: shareOf(tier.name) }));
  const stop = path.findIndex(({ name }) => name === traced?.tier);
  const stepOf = ({ name, place, passed }) => {
    if (place >= stop) return place === stop ? "ended here" : "";
    return `${traced.bypassed.includes(name) ? "bypassed" : passed} →`;
  };
  drawFlow($("flow"), path);
  arrange($("tiers"), path, () => copyOf("tier"), (item, tier) => {
    const [share, title, detail, step] = item.children;
    item.className = tier.name;
    write(share, percent(tier.share));
    write(title, tier.title);
    write(detail, tier.detail(now));
    write(step, stepOf(tier));
    step.classList.toggle("answered", tier.place === stop);
  });
}

function renderCharts(samples) {
  const ago = (sample) => samples.at(-1).at - sample.at;
  const rates = (counter) => samples.slice(1).map((sample, i) => [ago(sample), perSecond(samples[i], sample, counter)]);
  const levels = (field) => samples.map((sample) => [ago(sample), sample.filter[field]]);
  const target = samples.at(-1).filter.target_rate;

  drawChart($("traffic"), {
    span: keptSeconds, least: 10, label: count,
    series: [
      { name: "lookups", points: rates(lookups), filled: true },
      { name: "queries", points: rates(queries), filled: true },
    ],
  });
  drawChart($("rate"), {
    span: keptSeconds, least: 2 * target, label: percent,
    series: [
      { name: "target", points: [[keptSeconds, target], [0, target]] },
      { name: "predicted", points: levels("predicted_rate") },
      { name: "measured", points: levels("measured_rate"), filled: true },
    ],
  });
}
