// Switches between the views, and keeps the one in sight up to date.

import { get, takeToken } from "./api.js";
import { drawChart } from "./chart.js";
import { refreshDecisions } from "./decisions.js";
import { byId, plural, setText } from "./dom.js";
import { refreshInventory } from "./inventory.js";
import { refreshQueue } from "./queue.js";

const PAUSE_MS = 1000;
const VIEWS = ["approvals", "decisions", "inventory"];
let view;

function route() {
  takeToken();
  view = VIEWS.find((name) => location.hash === `#${name}`) ?? VIEWS[0];
  document.body.dataset.view = view;
  for (const name of VIEWS) byId(`${name}-view`).hidden = name !== view;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  }
}

async function refresh() {
  try {
    const state = await get("state", { span: byId("span").value });
    lock(false);
    if (state.actor) byId("actor").value = state.actor;
    byId("actor").readOnly = Boolean(state.actor);
    drawChart(state.counts);
    refreshQueue(state);
    if (view === "decisions") await refreshDecisions();
    if (view === "inventory" && !state.down) await refreshInventory();
    showStatus(...describe(state));
  } catch (error) {
    if (error.status === 401) lock(true);
    showStatus("bad", error.message);
  }
}

function lock(locked) {
  byId("locked").hidden = !locked;
  document.querySelector("main").hidden = locked;
}

function describe({ down, problem, lag, fleet, project, registry, sequence, tools }) {
  if (down) return ["bad", `Out of date, and trying again: ${down}`];
  if (problem) return ["bad", `Not deciding: ${problem}`];
  if (lag) return ["slow", `Decisions are missing from this page: ${lag}`];
  const parts = [
    fleet === null ? "Serving" : `Fleet of ${plural(fleet, "sidecar")}`,
    `registry ${registry}`,
    `snapshot ${sequence}`,
    plural(tools, "tool"),
    project && `only project ${project}`,
  ];
  return ["good", parts.filter(Boolean).join(" · ")];
}

function showStatus(kind, text) {
  byId("status").className = kind;
  setText(byId("status"), text);
}

addEventListener("hashchange", () => {
  route();
  refresh();
});
byId("span").addEventListener("change", refresh);
route();
for (;;) {
  await refresh();
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
}
