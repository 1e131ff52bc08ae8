// Polls the server and acts on the page's buttons.

import { call, needsToken } from "./api.js";
import { $, show, write } from "./dom.js";
import { duration } from "./format.js";
import { callOrAsk } from "./login.js";
import { hashOf, overviewHash, renderOverview, renderPicker } from "./overview.js";
import { historyOf, record } from "./samples.js";
import { clearTrace, trace, tracedPath } from "./trace.js";
import { renderTable } from "./view.js";

const trustedSeconds = 2.5; // a poll comes every second
const noticeSeconds = 8;
const overviewFrom = 3; // tables; with fewer, the page opens on the first

const clock = () => performance.now() / 1000;

let tables = null; // until the first answer
let answeredAt = clock();
let failure = null; // the last poll's answer, if it failed
let mayAsk = true; // for a token: not after the user has cancelled
let noticeTimer;

const known = () => !failure && clock() - answeredAt < trustedSeconds;

// current returns the table that is shown, or nothing for the overview.
function current() {
  const named = tables.find(({ name }) => hashOf(name) === location.hash);
  return named ?? (location.hash !== overviewHash && tables.length < overviewFrom ? tables[0] : undefined);
}

function trouble() {
  const cause = failure?.body.message ?? "The server is not answering.";
  if (failure && needsToken(failure)) return "The server needs a token.";
  if (failure && failure.body.code !== "no_answer") return `The server refused: ${cause}.`;
  return `${cause} Check that "doorlist serve" is running, and read its log. This page keeps trying.`;
}

function render() {
  const trusted = known();
  document.body.classList.toggle("outdated", !trusted);
  $("trouble").hidden = trusted || (!tables && $("login").open);
  write($("trouble-cause"), trusted ? "" : `State unknown. ${trouble()}`);
  show("trouble-age", tables ? `The figures below are ${duration(Math.max(1, Math.round(clock() - answeredAt)))} old.` : "");
  $("sign-in").hidden = mayAsk;
  if (!tables) return;

  const table = current();
  $("empty").hidden = tables.length > 0;
  $("overview").hidden = Boolean(table) || tables.length === 0;
  $("table").hidden = !table;
  renderPicker(tables, table, trusted);
  if (table) renderTable(historyOf(table.name), trusted, tracedPath());
  else renderOverview(tables, trusted);
}

async function poll() {
  const answer = await (mayAsk ? callOrAsk : call)("GET", "v1/tables");
  mayAsk = !needsToken(answer);
  failure = answer.ok ? null : answer;
  if (answer.ok) {
    tables = answer.body.tables;
    answeredAt = clock();
    record(tables, answeredAt);
    $("flood").hidden = $("insert").hidden = !answer.body.demo;
  }
  setTimeout(poll, 1000);
  render();
}

function notify(text) {
  write($("notice"), text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => write($("notice"), ""), 1000 * noticeSeconds);
}

async function traceKey() {
  const traced = trace(current().name, $("key").value);
  render();
  await traced;
  render();
}

function onButton(id, prefix, done) {
  $(id).addEventListener("click", async () => {
    const { name } = current();
    notify("");
    const { ok, body } = await callOrAsk("POST", `${prefix}/${encodeURIComponent(name)}/${id}`);
    if (current()?.name === name) notify(ok ? done(body) : body.message);
  });
}

const rebuildNotices = {
  live: "Rebuild started. The old filter serves meanwhile.",
  building: "Rebuild asked for. Absent keys reach the database until a scan ends.",
  open: "Rebuild asked for. No filter serves while the guard is open: fix the reason first.",
};

onButton("rebuild", "v1/tables", () => rebuildNotices[current().state]);
onButton("flood", "demo", () => "Flooding with absent keys, and a few real ones.");
onButton("insert", "demo", ({ key }) => {
  $("key").value = key;
  traceKey();
  return `Inserted ${key} by plain SQL, and looked it up at once.`;
});

$("trace").addEventListener("submit", (event) => {
  event.preventDefault();
  traceKey();
});
$("sign-in").addEventListener("click", () => callOrAsk("GET", "v1/tables"));
$("picker").addEventListener("change", () => (location.hash = $("picker").value));
$("search").addEventListener("input", render);
addEventListener("resize", render);
addEventListener("hashchange", () => {
  clearTrace();
  notify("");
  render();
});

// A poll that hangs renders nothing, so the figures' age is watched apart from it.
setInterval(() => known() || render(), 250);
poll();
