// The latest decisions, newest first. The list holds still while someone is reading it.

import { get } from "./api.js";
import {
  OUTCOMES,
  badge,
  byId,
  clock,
  dateTime,
  el,
  empty,
  fields,
  inUse,
  setText,
} from "./dom.js";

const list = byId("decision-list");
const filter = () => ({ q: byId("decision-query").value, outcome: byId("outcome").value });
let shownFilter, shownKeys;

export async function refreshDecisions() {
  const asked = JSON.stringify(filter());
  const decisions = await get("decisions", filter());
  if (asked !== JSON.stringify(filter())) return;
  const reading = list.querySelector("details") && (inUse(list) || list.querySelector("[open]"));
  const held = asked === shownFilter && (byId("pause").checked || reading);
  setText(byId("live"), held ? "Holding still" : "Live");
  const keys = decisions.map(({ key }) => key).join();
  if (held || (asked === shownFilter && keys === shownKeys)) return;
  [shownFilter, shownKeys] = [asked, keys];
  const none = Object.values(filter()).some(Boolean)
    ? empty("No match", "None of the latest decisions fits this filter.")
    : empty("No decisions yet", "Each call that an agent asks about will appear here.");
  list.replaceChildren(...(decisions.length ? decisions.map(row) : [none]));
}

function row(decision) {
  const { outcome, reason, rule_id: rule, approver, message } = decision;
  const cause = [decision.dry_run && "dry run", reason, rule].filter(Boolean).join(" · ");
  const why = message || (approver && `Approved by ${approver}`);
  const summary = el(
    "summary.columns",
    el("time", clock(decision.at_ms)),
    el("span", badge(outcome, OUTCOMES[outcome])),
    el("strong", decision.tool),
    el("span", decision.subject),
    el("span", cause && el("code", cause), " ", el("span.note", why || decision.arguments_json)),
  );
  const details = fields({
    Decision: decision.id,
    Time: dateTime(decision.at_ms),
    Tool: `${decision.tool} ${decision.version}`,
    Caller: `${decision.subject} in ${decision.project}`,
    Session: decision.session,
    Why: why,
    Arguments: decision.arguments_json ? el("code", decision.arguments_json) : "Not recorded",
    Masked: decision.masked,
  });
  return el("details", summary, details);
}

for (const id of ["decision-query", "outcome", "pause"]) {
  // The next refresh reports a failure.
  byId(id).addEventListener("input", () => refreshDecisions().catch(() => {}));
}
