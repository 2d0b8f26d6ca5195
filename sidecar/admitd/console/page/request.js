// One request, whole, with its buttons below the last argument. Only a person replaces it.

import { get, post } from "./api.js";
import { badge, button, byId, dateTime, el, empty, enable, fields, setText } from "./dom.js";

/** A click that was meant for whatever was here before must not decide. */
const ARMING_MS = 500;
const panel = byId("request");
let chosen;

export const chosenId = () => chosen?.id;

export function showNothing() {
  if (panel.hasChildNodes()) return;
  panel.append(empty("Nothing is waiting", "A call that needs approval will appear here."));
}

export function showRequest(id) {
  chosen = new Chosen(id);
  panel.replaceChildren(el("p.empty", "Loading…"));
  chosen.load();
}

/** `goOn` chooses another pending request, if there is one. */
export function refreshRequest(listed, connected, goOn) {
  Object.assign(chosen, { connected, goOn });
  if (!chosen.approval || (chosen.pending && !listed)) chosen.load();
  else chosen.update();
}

class Chosen {
  connected = true;
  armed = false;
  busy = false;
  reason = Object.assign(el("input"), { maxLength: 4096, autocomplete: "off" });
  approve = button(".approve", "Approve", () => this.decide(true));
  reject = button(".reject", "Reject", () => this.decide(false));
  next = button("", "Next request", () => this.goOn());
  who = el("span.note");
  result = Object.assign(el("p.result"), { role: "status" });

  constructor(id) {
    this.id = id;
    this.path = `approvals/${encodeURIComponent(id)}`;
  }

  get pending() {
    return this.approval.state === "pending";
  }

  async load() {
    if (this.loading) return;
    this.loading = true;
    try {
      const approval = await get(this.path);
      if (this !== chosen) return;
      if (!this.approval) this.draw(approval);
      if (!this.approval || this.pending) this.approval = approval;
      this.update();
    } catch (error) {
      if (this !== chosen) return;
      if (!this.approval) panel.replaceChildren(empty("Cannot show this request", error.message));
      else if (error.status === 404) this.approval.state = "gone";
    } finally {
      this.loading = false;
    }
  }

  async decide(approve) {
    this.busy = true;
    this.update();
    this.say("", "Sending…");
    try {
      const answer = { approve, reason: this.reason.value, actor: byId("actor").value.trim() };
      this.approval = await post(this.path, answer);
    } catch (error) {
      // Without an answer from the sidecar, it may have been recorded all the same.
      this.say("error", `${error.status < 500 ? "Refused" : "No answer"}: ${error.message}`);
    }
    this.busy = false;
    this.update();
  }

  draw(approval) {
    const label = el(
      "label",
      "Reason, for the audit log. If you reject, the model is told it too.",
      this.reason,
    );
    const buttons = el("div.buttons", this.approve, this.reject, this.who);
    const outcome = el("div.outcome", this.result, this.next);
    panel.replaceChildren(...describe(approval), el("footer", label, buttons, outcome));
    setTimeout(() => {
      this.armed = true;
      this.update();
    }, ARMING_MS);
  }

  update() {
    const open = this.pending && this.armed && this.connected && !this.busy;
    enable(this.approve, open);
    enable(this.reject, open);
    this.reason.readOnly = !this.pending;
    this.next.hidden = this.pending || !this.goOn;
    const actor = byId("actor").value.trim();
    setText(this.who, actor ? `as ${actor}` : "Give your name above, unless the socket is pinned.");
    if (!this.pending) this.say(this.approval.state, ending(this.approval));
  }

  say(kind, text) {
    this.result.className = `result ${kind}`;
    setText(this.result, text);
  }
}

function describe(approval) {
  const { tool, version, effect, risk, subject, pinned } = approval;
  const identity = pinned ? "pinned by its socket" : "as the runtime claims";
  return [
    el(
      "div.title",
      el("h2", tool),
      el("span.note", version),
      badge(risk, `${risk} risk`),
      badge("plain", effect),
    ),
    el(
      "p.why",
      approval.message,
      approval.rule_ids.map((id) => badge("plain", id)),
    ),
    fields({
      Caller: [`${subject} in ${approval.project}`, el("span.note", identity)],
      "On behalf of": approval.on_behalf_of,
      Session: approval.session,
      Folder: approval.cwd,
      Request: approval.id,
      Expires: approval.state === "pending" && dateTime(approval.expires),
    }),
    ...values("Arguments", approval.arguments),
    ...(approval.facts.length ? values("Facts, as the runtime states them", approval.facts) : []),
  ];
}

function values(title, members) {
  const rows = members.map(({ name, note, pieces }) => {
    const parts = pieces.map(([kind, text]) =>
      kind === "line" ? `\n${text}` : el(`span.${kind}`, text),
    );
    return el("div", el("dt", el("code", name), el("span.note", note)), el("dd", el("pre", parts)));
  });
  return [el("h3", title), rows.length ? el("dl.values", rows) : el("p.note", "None.")];
}

function ending({ state, approver, confirmed_by_host: byHost, reason }) {
  const by = `by ${byHost ? "the runtime's own user" : approver}${reason ? `: ${reason}` : "."}`;
  if (state === "rejected") return `Rejected ${by}`;
  if (state === "approved" || state === "used") return `Approved ${by}`;
  return `This request is ${state}.`;
}
