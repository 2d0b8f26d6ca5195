// The list of pending approvals. New ones join at the end, and none leaves while the list is in use.

import { badge, button, byId, clock, el, inUse, setText } from "./dom.js";
import { chosenId, refreshRequest, showNothing, showRequest } from "./request.js";

const rows = new Map();

export function refreshQueue({ pending, more_pending: more, down }) {
  const waiting = new Set(pending.map(({ id }) => id));
  for (const approval of pending) {
    if (!rows.has(approval.id)) add(approval);
  }
  for (const [id, row] of rows) {
    row.classList.toggle("closed", !waiting.has(id));
    if (waiting.has(id) || id === chosenId() || inUse(byId("queue"))) continue;
    row.parentElement.remove();
    rows.delete(id);
  }

  const count = `${pending.length}${more ? "+" : ""}`;
  setText(byId("waiting"), count);
  byId("waiting").classList.toggle("some", pending.length > 0);
  document.title = `${pending.length ? `(${count}) ` : ""}admitd console`;
  const note = more ? "More follow as these are decided." : rows.size ? "" : "None.";
  setText(byId("queue-note"), note);

  const next = pending.find(({ id }) => id !== chosenId());
  if (chosenId()) refreshRequest(waiting.has(chosenId()), !down, next && (() => choose(next.id)));
  else if (next) choose(next.id, false);
  else showNothing();
}

function add({ id, tool, risk, subject, project, preview, created }) {
  const lines = [
    el("span.line", el("strong", tool), badge(risk)),
    el("span.line.note", el("span", `${subject} in ${project}`), el("time", clock(created))),
    el("code", preview),
  ];
  rows.set(
    id,
    button(".row", lines, () => choose(id)),
  );
  byId("pending").append(el("li", rows.get(id)));
}

function choose(id, focus = true) {
  for (const [other, row] of rows) row.ariaCurrent = other === id ? "true" : null;
  showRequest(id);
  if (focus) byId("request").focus();
}
