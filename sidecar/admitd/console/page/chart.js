// Counts over time, as stacked bars.

import { OUTCOMES, byId, clock, el, setText } from "./dom.js";

const HEIGHT = 100;
let drawn;

export function drawChart(counts) {
  if (drawn === (drawn = JSON.stringify(counts))) return;
  const { series, start_ms: start, step_ms: step, whole_since_ms: wholeSince } = counts;
  const outcomes = Object.keys(OUTCOMES);
  const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
  const say = (countOf) =>
    outcomes.map((o) => `${countOf(o)} ${OUTCOMES[o].toLowerCase()}`).join(", ");
  const heights = series.ready.map((_, bar) => sum(outcomes.map((o) => series[o][bar])));
  const peak = Math.max(...heights);

  const bars = heights.map((_, bar) => {
    const group = shape("g", {});
    group.append(shape("title", {}, `${clock(start + bar * step)}: ${say((o) => series[o][bar])}`));
    let y = HEIGHT;
    for (const outcome of outcomes.filter((o) => series[o][bar])) {
      const height = (series[outcome][bar] / peak) * HEIGHT;
      y -= height;
      group.append(shape("rect", { class: outcome, x: bar + 0.12, y, width: 0.76, height }));
    }
    return group;
  });
  const unread = Math.max(0, (wholeSince - start) / step);
  const chart = byId("chart");
  chart.setAttribute("viewBox", `0 0 ${bars.length} ${HEIGHT}`);
  chart.ariaLabel = `Decisions since ${clock(start)}: ${say((o) => sum(series[o]))}`;
  chart.replaceChildren(shape("rect", { class: "unread", width: unread, height: HEIGHT }), ...bars);

  for (const o of outcomes) setText(byId(`total-${o}`), sum(series[o]).toLocaleString());
  const each = step < 60_000 ? `${step / 1000} s` : `${step / 60_000} min`;
  const scale = peak ? `Decisions per ${each}, peak ${peak.toLocaleString()}` : "No decisions";
  setText(byId("scale"), unread ? `Counted since ${clock(wholeSince)} · ${scale}` : scale);
  const times = [0, 0.25, 0.5, 0.75].map((at) => clock(start + at * bars.length * step, "short"));
  byId("axis").replaceChildren(...[...times, "now"].map((time) => el("span", time)));
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}
