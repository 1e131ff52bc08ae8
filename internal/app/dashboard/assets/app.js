// Polls the server and acts on the page's buttons.

import { duration } from "./format.js";
import { $, chartSeconds, lookups, renderTable, renderTabs, show } from "./view.js";

const samples = new Map(); // by table name, oldest first
let tables = [];
let tracedTier = null;

const current = () => (tables.find(({ name }) => `#${encodeURIComponent(name)}` === location.hash) ?? tables[0])?.name;

// call returns the answer to a request, and asks for a token if it needs one.
async function call(method, path) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { method, headers, signal: AbortSignal.timeout(10_000) });
  const text = await response.text();
  const body = JSON.parse(text);
  if (body.code === "unauthorized" || body.code === "admin_only") {
    $("login").hidden = false;
    show("login-reason", token ? `That token was refused: ${body.message}` : "");
  }
  return { ok: response.ok, text, body };
}

function record(table, at) {
  let kept = (samples.get(table.name) ?? []).filter((sample) => at - sample.at <= chartSeconds + 1);
  const last = kept.at(-1);
  const restarted = last && (lookups(table) < lookups(last) || table.database.barriers < last.database.barriers);
  if (restarted) kept = [];
  samples.set(table.name, [...kept, { ...table, at }]);
}

function render() {
  $("empty").hidden = tables.length > 0;
  $("table").hidden = tables.length === 0;
  renderTabs(tables, current());
  if (tables.length > 0) renderTable(samples.get(current()), tracedTier);
}

async function poll() {
  let trouble = "";
  try {
    const { ok, body } = await call("GET", "v1/tables");
    document.body.classList.toggle("outdated", !ok);
    if (ok) {
      tables = body.tables;
      for (const table of tables) record(table, performance.now() / 1000);
      $("flood").hidden = $("insert").hidden = !body.demo;
      render();
    } else if (body.code !== "unauthorized") {
      trouble = body.message;
    }
  } catch (error) {
    document.body.classList.add("outdated");
    trouble = `The server does not answer (${error.message}). Trying again.`;
  }
  show("trouble", trouble);
  setTimeout(poll, 1000);
}

// trace uses the batch route, since a browser would resolve a key such as ".." in a path.
async function trace(key) {
  const start = performance.now();
  const { text, body } = await call("GET", `v1/tables/${encodeURIComponent(current())}/rows?key=${encodeURIComponent(key)}`);
  const answer = body.results?.[0];
  if (!answer) throw new Error(body.message);
  const found = answer.status === 200;
  const outcome = found ? `found${answer.stale ? ", stale" : ""}` : answer.message;
  $("verdict").textContent = `${answer.status} ${outcome}, in ${duration((performance.now() - start) / 1000)}`;
  // The row is cut from the text, because parsing would round 64-bit numbers.
  show("row", found ? text.slice(text.indexOf('"row":') + '"row":'.length, text.lastIndexOf("}]}")) : "");
  tracedTier = answer.tier;
  render();
}

function onButton(id, prefix, done) {
  $(id).addEventListener("click", async () => {
    try {
      const { ok, body } = await call("POST", `${prefix}/${encodeURIComponent(current())}/${id}`);
      $("notice").textContent = ok ? await done(body) : body.message;
    } catch (error) {
      $("notice").textContent = error.message;
    }
  });
}

onButton("rebuild", "v1/tables", () => "Rebuild started. The old filter serves meanwhile.");
onButton("flood", "demo", () => "Flooding with absent keys, and a few real ones.");
onButton("insert", "demo", async ({ key }) => {
  await trace(($("key").value = key));
  return `Inserted ${key} by plain SQL, and looked it up at once.`;
});

$("trace").addEventListener("submit", (event) => {
  event.preventDefault();
  trace($("key").value).catch((error) => {
    clearTrace();
    $("verdict").textContent = error.message;
  });
});

$("login").addEventListener("submit", (event) => {
  event.preventDefault();
  // Encoded if need be: a header that a browser cannot send would fail every poll.
  sessionStorage.setItem("token", $("token").value.trim().replace(/[^!-~]/gu, encodeURIComponent));
  $("login").reset();
  $("login").hidden = true;
});

function clearTrace() {
  tracedTier = null;
  $("verdict").textContent = $("notice").textContent = "";
  show("row", "");
  render();
}

addEventListener("hashchange", clearTrace);
poll();
