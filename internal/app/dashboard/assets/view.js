// Puts a table's figures on the page. Text only ever goes in through textContent.

import { drawChart, drawFlow } from "./draw.js";
import { bytes, count, duration, percent } from "./format.js";

export const chartSeconds = 60;
const recentSeconds = 5;

export const $ = (id) => document.getElementById(id);

// show sets an element's text, and hides it if there is none.
export function show(id, text) {
  $(id).textContent = text;
  $(id).hidden = !text;
}

const filterKinds = { bitmap: "exact bitmap", bloom: "Bloom" };

const tiers = [
  { name: "rules", title: "Key rules", passed: "valid", detail: () => "refuse invalid keys" },
  { name: "local", title: "Local cache", passed: "miss", detail: (t) => `${count(t.values)} rows` },
  {
    name: "filter", title: "Filter", passed: "not rejected",
    detail: ({ filter: f }) => ({ none: "not built yet", remote: "kept in Redis" })[f.kind]
      ?? `${filterKinds[f.kind]}, ${count(f.keys)} keys, ${bytes(f.bytes)}`,
  },
  { name: "marker", title: "Markers", passed: "none", detail: (t) => `${count(t.markers)} keys known absent` },
  { name: "shared", title: "Redis", passed: "miss", detail: () => "shared cache", unused: (t) => !t.shared },
  {
    name: "database", title: "Database", passed: "no answer",
    detail: ({ database: db }) => `${db.loads_running} of ${db.max_loads} loads running`,
  },
  {
    name: "none", title: "Failed", unused: (t) => t.answers.none === 0,
    detail: (t) => `${count(t.shed)} shed, ${count(t.load_errors)} failed loads`,
  },
];

const alertTexts = {
  false_positives: "Too many absent keys pass the filter.",
  open: "The guard has stayed open: absent keys reach the database.",
  overloaded: "The database's budget is spent, and lookups are being shed.",
  audit_mismatch: "The audit found a wrong answer. The filter is being rebuilt.",
};

export const lookups = (t) => Object.values(t.answers).reduce((a, b) => a + b);
const checks = (t) => t.database.barriers + t.database.settles;
const queries = (t) => t.loads + checks(t);
const perSecond = (from, to, counter) => (to.at > from.at ? (counter(to) - counter(from)) / (to.at - from.at) : 0);

export function renderTabs(tables, current) {
  const tabs = $("tables");
  while (tabs.children.length > tables.length) tabs.lastChild.remove();
  tables.forEach(({ name, state }, i) => {
    // Links are reused, so that a refresh takes neither the focus nor a click.
    const link = tabs.children[i] ?? tabs.appendChild(document.createElement("a"));
    if (link.textContent !== name) link.textContent = name;
    Object.assign(link, { href: `#${encodeURIComponent(name)}`, className: state, title: state });
    link.ariaCurrent = name === current ? "page" : null;
  });
}

// renderTable takes a table's samples, oldest first, and the tier that answered a traced key.
export function renderTable(samples, tracedTier) {
  const now = samples.at(-1);
  const recent = samples.find((sample) => now.at - sample.at <= recentSeconds + 0.5);
  $("name").textContent = now.name;
  Object.assign($("state"), { textContent: now.state, className: `pill ${now.state}` });
  $("reason").textContent = now.reason;
  show("alerts", now.alerts.map((kind) => alertTexts[kind] ?? kind).join("\n"));

  // An idle table shows its totals instead of an empty picture.
  const busy = lookups(now) > lookups(recent);
  const answered = (name) => now.answers[name] - (busy ? recent.answers[name] : 0);
  const total = tiers.reduce((sum, { name }) => sum + answered(name), 0);
  const shareOf = (name) => (total ? answered(name) / total : 0);
  const period = busy ? `in the last ${recentSeconds} s` : "since the start";

  const figure = (id, value, note) => {
    $(id).textContent = value;
    $(`${id}-note`).textContent = note;
  };
  const rate = (counter) => count(perSecond(recent, now, counter));
  figure("lookups", `${rate(lookups)}/s`, `${count(lookups(now))} since the start`);
  figure("queries", `${rate(queries)}/s`, `${rate((t) => t.loads)} loads, ${rate(checks)} feed checks`);
  figure("saved", total ? percent(1 - shareOf("database") - shareOf("none")) : "–", `of lookups ${period}`);
  figure("lag", duration(now.lag_seconds), `${count(now.changes)} changes followed`);

  $("window").textContent = `share of lookups that each tier answered ${period}`;
  renderPath(now, shareOf, tracedTier);
  renderCharts(samples);
}

function renderPath(table, shareOf, tracedTier) {
  const path = tiers.filter((tier) => !tier.unused?.(table)).map((tier) => ({ ...tier, share: shareOf(tier.name) }));
  const stop = path.findIndex(({ name }) => name === tracedTier);
  drawFlow($("flow"), path);
  $("tiers").replaceChildren(...path.map((tier, i) => {
    const item = $("tier").content.firstElementChild.cloneNode(true);
    const [share, title, detail, step] = item.children;
    item.className = tier.name;
    share.textContent = percent(tier.share);
    title.textContent = tier.title;
    detail.textContent = tier.detail(table);
    if (i <= stop) step.textContent = i < stop ? `${tier.passed} →` : "ended here";
    step.classList.toggle("answered", i === stop);
    return item;
  }));
}

function renderCharts(samples) {
  const ago = (sample) => samples.at(-1).at - sample.at;
  const rates = (counter) => samples.slice(1).map((sample, i) => [ago(sample), perSecond(samples[i], sample, counter)]);
  const levels = (field) => samples.map((sample) => [ago(sample), sample.filter[field]]);
  const target = samples.at(-1).filter.target_rate;

  drawChart($("traffic"), {
    span: chartSeconds, least: 10, label: count,
    series: [
      { name: "lookups", points: rates(lookups), filled: true },
      { name: "queries", points: rates(queries), filled: true },
    ],
  });
  drawChart($("rate"), {
    span: chartSeconds, least: 2 * target, label: percent,
    series: [
      { name: "target", points: [[chartSeconds, target], [0, target]] },
      { name: "predicted", points: levels("predicted_rate") },
      { name: "measured", points: levels("measured_rate"), filled: true },
    ],
  });
}
