// Keeps the page current, and turns clicks and keys into verdicts.

import { call, keepToken, takeTokenFromLink } from "./api.js";
import { list, mark, placeOf, reveal, show, subjects, tick } from "./list.js";

const REFRESH_MS = 2000;
const TOAST_MS = 8000;
const part = (id) => document.getElementById(id);
const filters = part("filters");
const number = (value) => value.toLocaleString("en");
const filled = new Map();
const asked = new Map();
let tab = "incidents";
let offset = 0;
let pageSize = 0;
let lastTicked = null;
let toastTimer;

const query = () => new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));

// An answer that a later question has overtaken is dropped.
async function latest(kind, path) {
  const mine = Symbol();
  asked.set(kind, mine);
  const text = await (await call(path)).text();
  return asked.get(kind) === mine ? text : null;
}

// The server has escaped every value in these fragments.
async function fill(id, path) {
  const html = await latest(id, path);
  if (html === null || filled.get(id) === html) return;
  filled.set(id, html);
  part(id).innerHTML = html;
}

function toast(text, { offer, label = "Undo", failed = false } = {}) {
  const [words, button] = part("toast").children;
  words.textContent = text;
  Object.assign(button, { hidden: !offer, textContent: label, onclick: ({ detail }) => detail < 2 && offer() });
  Object.assign(part("toast"), { hidden: false, className: failed ? "failed" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (part("toast").hidden = true), TOAST_MS);
}

const complain = (error) => toast(error.message, { failed: true });

async function refreshList() {
  const text = await latest("list", `incidents?${query()}&offset=${offset}`);
  if (text === null) return;
  const { incidents, total, page_size } = JSON.parse(text);
  pageSize = page_size;
  if (offset && !incidents.length) return turnTo(0);
  // When the current one leaves the list, the next takes its place.
  const place = Math.min(Math.max(placeOf(list.current), 0), incidents.length - 1);
  if (!incidents.some(({ id }) => id === list.current)) list.current = incidents[place]?.id ?? null;
  show(incidents);
  const range = total > pageSize ? `${number(offset + 1)}–${number(offset + incidents.length)} of ` : "";
  part("total").textContent = `${range}${number(total)} incident${total === 1 ? "" : "s"}`;
  part("newer").disabled = !offset;
  part("older").disabled = offset + pageSize >= total;
  part("empty").hidden = total > 0;
  part("empty").textContent = query().size ? "No incident matches these filters." : "No incidents yet. New ones appear here by themselves.";
  await refreshView();
}

async function refreshView() {
  if (list.current) return fill("view", `incidents/${list.current}`);
  asked.delete("view");
  filled.delete("view");
  part("view").replaceChildren();
}

function admit(admitted) {
  part("login").hidden = admitted;
  document.querySelector("nav").hidden = !admitted;
  part("incidents").hidden = !admitted || tab !== "incidents";
  part("status").hidden = !admitted || tab === "incidents";
}

async function refresh() {
  let trouble = "";
  try {
    const state = await (await call("state")).json();
    admit(true);
    trouble = state.problem;
    part("alive").textContent = state.sensors ? `${state.alive}/${state.sensors}` : "";
    part("alive").className = state.sensors ? `state ${state.alive < state.sensors ? "bad" : "good"}` : "";
    if (part("sensor-names").children.length !== state.names.length) {
      part("sensor-names").replaceChildren(...state.names.map((name) => new Option("", name)));
    }
    await (tab === "incidents" ? refreshList() : fill("status", tab));
  } catch (error) {
    if (error.status === 401) admit(false);
    trouble = error.status === 401 && !localStorage.getItem("token") ? "" : error.message;
  }
  Object.assign(part("trouble"), { textContent: trouble, hidden: !trouble });
}

function turnTo(place) {
  offset = Math.max(place, 0);
  list.current = null;
  return refresh();
}

function choose(id) {
  list.current = id;
  mark();
  reveal(id);
  refreshView().catch(complain);
}

function move(step) {
  const next = list.incidents[placeOf(list.current) + step];
  if (next) choose(next.id);
}

async function act(path, body, undo) {
  try {
    const { message, rules, wide } = await (await call(path, body)).json();
    if (wide) return toast(message, { label: "Allow", offer: () => act(path, { ...body, wide }) });
    toast(message, { offer: rules?.length ? () => act("rules/remove", { rules }) : undo });
    for (const id of body.incidents ?? []) list.ticked.delete(id);
  } catch (error) {
    complain(error);
  }
  await refresh();
}

function judge(verdict) {
  const incidents = subjects();
  const before = new Map();
  for (const id of incidents) {
    const was = list.incidents[placeOf(id)].verdict;
    before.set(was, [...(before.get(was) ?? []), id]);
  }
  const undo = async () => {
    for (const [was, ids] of before) await act("verdicts", { incidents: ids, verdict: was });
  };
  if (incidents.length) act("verdicts", { incidents, verdict }, undo);
}

const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  x: () => list.current && tick(placeOf(list.current), placeOf(list.current), !list.ticked.has(list.current)),
  b: () => judge("Benign"),
  c: () => judge("confirm"),
  u: () => judge(null),
  a: () => subjects().length && act("rules", { incidents: subjects() }),
  "/": () => filters.elements.address.focus(),
  ...Object.fromEntries([...part("other").options].slice(1).map(({ value }, place) => [place + 1, () => judge(value)])),
};

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") event.target.blur();
  const typing = event.target.matches("select, input:not([type=checkbox])");
  const held = event.repeat && !"jk".includes(event.key);
  if (typing || held || event.ctrlKey || event.metaKey || event.altKey || part("incidents").hidden || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
});

document.addEventListener("click", ({ target, detail }) => {
  // By the second click of a double one, the ticks are gone and another incident or rule may be in their place.
  if (detail > 1) return;
  const { key, remove, tab: wanted } = target.closest("button")?.dataset ?? {};
  if (key) KEYS[key]();
  if (remove) act("rules/remove", { rules: [remove] });
  if (wanted) {
    tab = wanted;
    for (const button of document.querySelectorAll("nav button")) button.ariaCurrent = button.dataset.tab === tab;
    refresh();
  }
});

part("rows").addEventListener("click", ({ target, shiftKey }) => {
  const { id } = target.closest("tr").dataset;
  if (target.matches("input")) {
    tick(placeOf(id), placeOf(shiftKey && placeOf(lastTicked) >= 0 ? lastTicked : id), target.checked);
    lastTicked = id;
  } else {
    document.body.classList.add("reading");
    choose(id);
  }
});

part("back").onclick = () => {
  document.body.classList.remove("reading");
  mark();
  reveal(list.current);
};
part("all").onchange = ({ target }) => tick(0, list.incidents.length, target.checked);
part("newer").onclick = () => turnTo(offset - pageSize);
part("older").onclick = () => turnTo(offset + pageSize);
part("other").onchange = mark;
part("give").onclick = () => {
  judge(part("other").value);
  part("other").value = "";
  mark();
};
window.onresize = mark;
part("export").onclick = async () => {
  try {
    const href = URL.createObjectURL(await (await call(`incidents.csv?${query()}`)).blob());
    Object.assign(document.createElement("a"), { href, download: "incidents.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    complain(error);
  }
};
part("login").onsubmit = (event) => {
  event.preventDefault();
  keepToken(event.target.elements.token.value.trim());
  refresh();
};
// A filter keeps the focus, or the rest of a word typed into it would run as keys.
filters.onchange = () => {
  history.replaceState(null, "", `?${query()}`);
  turnTo(0);
};
window.onhashchange = () => {
  takeTokenFromLink();
  refresh();
};

takeTokenFromLink();
for (const [name, value] of new URLSearchParams(location.search)) {
  if (filters.elements.namedItem(name)) filters.elements.namedItem(name).value = value;
}
await refresh();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  if (!document.hidden) await refresh();
}
