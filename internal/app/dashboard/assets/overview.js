// All tables at once, with those in trouble first.

import { $, arrange, copyOf, write, writeState } from "./dom.js";
import { count, plural } from "./format.js";
import { historyOf, lookups, perSecond, queries, recent } from "./samples.js";
import { alertsOf } from "./view.js";

export const overviewHash = "#/"; // no table's, since theirs are encoded
export const hashOf = (name) => `#${encodeURIComponent(name)}`;

function severity({ state, alerts }) {
  if (state === "open") return 3;
  if (alerts.length > 0) return 2;
  return state === "live" ? 0 : 1;
}

const troubleFirst = (tables) => tables.toSorted((a, b) => severity(b) - severity(a) || a.name.localeCompare(b.name, "en", { numeric: true }));

// renderPicker fills the header's list of tables. Unless known, no state is claimed.
export function renderPicker(tables, current, known) {
  const troubled = known ? tables.filter((table) => severity(table) > 0).length : 0;
  $("tables").hidden = tables.length < 2;
  write($("all"), troubled ? `All tables, ${troubled} in trouble` : "All tables");
  $("all").classList.toggle("open", troubled > 0);
  $("all").ariaCurrent = current ? null : "page";
  const choices = troubleFirst(tables).map((table) => ({
    name: hashOf(table.name),
    label: known && severity(table) > 0 ? `${table.name} (${table.state === "live" ? "alert" : table.state})` : table.name,
  }));
  arrange($("picker"), [{ name: overviewHash, label: "Choose a table" }, ...choices], () => new Option(), (option, { name, label }) => {
    if (option.value !== name) option.value = name;
    write(option, label);
  });
  const chosen = current ? hashOf(current.name) : overviewHash;
  if ($("picker").value !== chosen) $("picker").value = chosen;
}

export function renderOverview(tables, known) {
  const inState = (state) => tables.filter((table) => table.state === state).length;
  const states = ["open", "building", "live"].filter(inState).map((state) => `${inState(state)} ${state}`);
  write($("summary"), `${plural(tables.length, "table")}: ${known ? states.join(", ") : "state unknown"}`);

  const wanted = $("search").value.trim().toLowerCase();
  const listed = troubleFirst(tables.filter(({ name }) => name.toLowerCase().includes(wanted)));
  $("no-match").hidden = listed.length > 0;
  arrange($("list"), listed, () => copyOf("listed"), (item, table) => {
    const [link, pill, rates, trouble] = item.children;
    const rate = (counter) => count(perSecond(...recent(historyOf(table.name)), counter));
    link.href = hashOf(table.name);
    write(link, table.name);
    writeState(pill, known ? table.state : "unknown");
    write(rates, `lookups ${rate(lookups)}/s, queries ${rate(queries)}/s`);
    write(trouble, [...(table.state === "live" ? [] : [table.reason]), ...alertsOf(table)].join("\n"));
  });
}
