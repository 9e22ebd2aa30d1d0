// The list of incidents: which are shown, which one is current, and which are ticked.

const body = document.getElementById("rows");
const drawn = new Map();

export const list = { incidents: [], current: null, ticked: new Set() };

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function row(incident) {
  const { id, start, severity, verdict, allowed } = incident;
  const box = Object.assign(element("input", ""), { type: "checkbox", ariaLabel: `Select incident ${id}` });
  const state = (text, tone) => element("div", "", element("span", `state ${tone}`, text));
  const name = element("b", "", incident.notice ? "Notice" : incident.class);
  const seen = `${incident.sensors.join(", ")}${incident.closed ? "" : " · open"}`;
  const made = element("tr", "",
    element("td", "", box),
    element("td", "", start.slice(11, 19), element("small", "", start.slice(0, 10))),
    element("td", "", name, element("small", `tone ${severity}`, severity)),
    element("td", "ends", `${incident.who} → ${incident.whom}`, element("small", "", seen)),
    element("td", "", verdict ? state(verdict, verdict === "Benign" ? "good" : "bad") : "", allowed ? state("allowed", "") : ""),
  );
  made.dataset.id = id;
  made.title = incident.reason;
  return made;
}

// A row that has not changed keeps its element, so that a refresh cannot swallow a click.
export function show(incidents) {
  list.incidents = incidents;
  const shown = new Set(incidents.map((incident) => incident.id));
  for (const [id, { made }] of drawn) {
    if (!shown.has(id)) {
      made.remove();
      drawn.delete(id);
      list.ticked.delete(id);
    }
  }
  incidents.forEach((incident, place) => {
    const text = JSON.stringify({ ...incident, reason: "", end: "" });
    if (drawn.get(incident.id)?.text !== text) {
      drawn.get(incident.id)?.made.remove();
      drawn.set(incident.id, { text, made: row(incident) });
    }
    const { made } = drawn.get(incident.id);
    made.title = incident.reason;
    if (body.children[place] !== made) body.insertBefore(made, body.children[place] ?? null);
  });
  mark();
}

// A narrow screen hides the list, and so the ticks, while it shows an incident.
const ticksInView = () => (body.offsetParent ? list.ticked.size : 0);

// What a verdict applies to.
export function subjects() {
  return ticksInView() ? [...list.ticked] : list.current ? [list.current] : [];
}

export function mark() {
  for (const [id, { made }] of drawn) {
    made.ariaCurrent = id === list.current;
    made.querySelector("input").checked = list.ticked.has(id);
  }
  const { size } = list.ticked;
  document.getElementById("all").checked = size > 0 && size === list.incidents.length;
  document.getElementById("subject").textContent = ticksInView() ? `${size} selected:` : "This incident:";
  for (const control of document.querySelectorAll("#actions :is(button, select)")) control.disabled = !subjects().length;
  document.getElementById("give").disabled ||= !document.getElementById("other").value;
}

export function placeOf(id) {
  return list.incidents.findIndex((incident) => incident.id === id);
}

export function tick(from, to, on) {
  for (const { id } of list.incidents.slice(Math.min(from, to), Math.max(from, to) + 1)) list.ticked[on ? "add" : "delete"](id);
  mark();
}

export function reveal(id) {
  drawn.get(id)?.made.scrollIntoView({ block: "nearest" });
}
