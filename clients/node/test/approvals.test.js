import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Toolbox } from "admitd";
import { startSidecar } from "admitd/testing";

import { DESKTOP, REGISTRY, until, WORKER } from "./support/fixtures.js";
import { proxied } from "./support/proxy.js";

const sidecar = await startSidecar(REGISTRY);
after(() => sidecar.close());

const ARGS = { target: "prod" };
const toolbox = new Toolbox().handle("deploy", ({ target }) => `deployed ${target}`);

test("a wait survives a restart, keeps its call id, and uses the approval once", async (t) => {
  const { client, seen } = await proxied(t, sidecar);
  const direct = sidecar.client(client.caller);
  const { approvalId } = await direct.admit("deploy", ARGS);
  const watcher = direct.waitApproval(approvalId);
  const waiting = client.admitAndWait("deploy", ARGS);
  await until(() => seen.some(({ name }) => name === "waitApproval"));
  await sidecar.restart();
  await sidecar.approve(approvalId, "user:owner");

  assert.equal((await waiting).outcome, "ready");
  assert.equal((await watcher).approver, "user:owner");
  const callIds = seen.filter(({ name }) => name === "admit").map(({ request }) => request.callId);
  assert.deepEqual(callIds, [callIds[0], callIds[0]]);
  assert.equal((await direct.admit("deploy", ARGS)).outcome, "approval_required");
});

test("a wait ends at its limit, on abort, and when the session closes", async () => {
  const client = sidecar.client(WORKER);
  const decision = await client.admitAndWait("deploy", ARGS, { waitMs: 50 });
  assert.equal(decision.outcome, "approval_required");
  const signal = AbortSignal.timeout(100);
  await assert.rejects(client.admitAndWait("deploy", ARGS, { signal }), { name: "TimeoutError" });
  const waiting = client.admitAndWait("deploy", ARGS);
  await client.closeSession();
  assert.equal((await waiting).reason, "SESSION_CLOSED");
});

test("a restarted runtime resumes from the id, once", async () => {
  const first = await toolbox.open(sidecar.client(WORKER), { waitMs: 0 }).call("deploy", ARGS);
  const { approvalId } = first.decision;
  assert.equal(first.errorType, "approval_required");
  assert.ok(first.text.includes(approvalId));
  await sidecar.approve(approvalId, "user:owner");

  const restarted = toolbox.open(sidecar.client(WORKER));
  assert.equal((await restarted.resume(approvalId)).text, "deployed prod");
  assert.match((await restarted.resume(approvalId)).text, /is used/);
});

test("resuming a call with masked arguments needs them again", async () => {
  const args = { ...ARGS, token: "hunter2" };
  const client = sidecar.client(DESKTOP);
  const { approvalId } = await client.admit("deploy", args, { facts: { a: 1 } });
  assert.equal((await client.confirmApproval(approvalId, true)).state, "approved");
  const restarted = sidecar.client(DESKTOP);
  await assert.rejects(restarted.resume(approvalId), /masks \/token/);
  assert.deepEqual((await restarted.resume(approvalId, { arguments: args })).arguments, args);
});

test("the host's user is asked only where the project allows it", async () => {
  const call = (caller, confirm) =>
    toolbox.open(sidecar.client(caller), { confirm, waitMs: 0 }).call("deploy", ARGS);
  const ifProd = (approval) => approval.argumentsJson === JSON.stringify(ARGS);
  assert.equal((await call(DESKTOP, ifProd)).text, "deployed prod");
  assert.equal((await call(WORKER, ifProd)).errorType, "approval_required");
  assert.equal((await call(DESKTOP, () => undefined)).errorType, "approval_required");
  assert.equal((await call(DESKTOP, () => assert.fail("no terminal"))).errorType, "hook_error");
  const rejected = await call(DESKTOP, () => ({ approve: false, reason: "Not on Friday." }));
  assert.equal(rejected.errorType, "denied");
  assert.match(rejected.text, /Not on Friday/);
});
