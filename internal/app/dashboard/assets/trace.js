// Looks up one key, and tells which tiers it went through.

import { call, tablePath } from "./api.js";
import { show } from "./dom.js";
import { duration } from "./format.js";
import { tierTitle } from "./view.js";

const bypassedTiers = { open: ["filter", "marker"], building: ["filter"] };
const pastFilter = ["marker", "shared", "database", "none"];

let latest = {}; // an answer that is not for this trace came too late

// tracedPath returns the tier that answered the trace and those that it bypassed, if there is one.
export const tracedPath = () => latest.path;

export function clearTrace() {
  latest = {};
  show("verdict", "");
  show("row", "");
}

export async function trace(table, key) {
  clearTrace();
  const mine = latest;
  const say = (text) => show("verdict", `${JSON.stringify(key)} in ${table}: ${text}`);
  say("waiting for the answer…");

  const start = performance.now();
  const [{ text, body, seconds }, status] = await Promise.all([
    // The batch route, since a browser would resolve a key such as ".." in a path.
    call("GET", `${tablePath(table)}/rows?key=${encodeURIComponent(key)}`).then((answer) => ({ ...answer, seconds: (performance.now() - start) / 1000 })),
    call("GET", tablePath(table)),
  ]);
  if (latest !== mine) return;
  const answer = body.results?.[0];
  if (!answer) return say(body.message);

  const found = answer.status === 200;
  const outcome = found ? `found${answer.stale ? ", stale" : ""}` : answer.message;
  const source = answer.tier === "none" ? "No tier answered" : `Answered by: ${tierTitle(answer.tier)}`;
  const bypassed = (pastFilter.includes(answer.tier) && bypassedTiers[status.body.state]) || [];
  const caveat = bypassed.length > 0 ? ` The guard is ${status.body.state}, so its filter was bypassed.` : "";
  say(`${answer.status} ${outcome}. ${source}, in ${duration(seconds)}.${caveat}`);
  // The row is cut from the text, because parsing would round 64-bit numbers.
  show("row", found ? text.slice(text.indexOf('"row":') + '"row":'.length, text.lastIndexOf("}]}")) : "");
  mine.path = { tier: answer.tier, bypassed };
}
