import assert from "node:assert/strict";
import { once } from "node:events";
import { symlink, writeFile } from "node:fs/promises";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, Output, realPath, Toolbox, TransientError } from "admitd";
import { startSidecar } from "admitd/testing";
import { z } from "zod";

import { gate, REGISTRY, temporaryFolder, WORKER } from "./support/fixtures.js";
import { proxied } from "./support/proxy.js";

const sidecar = await startSidecar(REGISTRY);
after(() => sidecar.close());

const open = (toolbox, options) => toolbox.open(sidecar.client(WORKER), options);
const runWith = (tool, handler, args) => open(new Toolbox().handle(tool, handler)).call(tool, args);

test("text, JSON and metadata come back, and so does whatever is thrown", async () => {
  const output = new Output({ text: "mild \ud83d", json: { degrees: 9 }, metadata: { a: "b" } });
  const result = await runWith("weather", () => output);
  assert.deepEqual([result.text, result.metadata, result.attempts], ["mild \ufffd", { a: "b" }, 1]);
  assert.equal(
    (await runWith("echo", () => ({ at: new Date(0) }))).text,
    '{"at":"1970-01-01T00:00:00.000Z"}',
  );
  assert.equal((await runWith("echo", () => {})).errorType, "");
  assert.equal(
    (await runWith("echo", () => Promise.reject(Object.create(null)))).errorType,
    "tool_error",
  );
  assert.equal((await runWith("echo", String, { n: NaN })).errorType, "invalid_arguments");
  assert.equal((await open(new Toolbox()).call("echo")).errorType, "no_handler");
});

test("output beyond a message is cut between characters, and counted in full", async () => {
  const text = `a${"界".repeat(6_000_000)}z`;
  for (const [output, extra] of [
    [text, 0],
    [[text], 4],
  ]) {
    const result = await runWith("echo", () => output);
    assert.deepEqual([result.truncated, result.originalBytes], [true, 18_000_002 + extra]);
    assert.match(result.text, /a界[^\ufffd]*界z/);
  }
});

test("arguments or metadata that are too large are not blamed on the sidecar", async () => {
  assert.equal((await runWith("echo", String, { a: "x".repeat(17 << 20) })).errorType, "denied");
  const result = await runWith("echo", () => new Output({ metadata: { a: "x".repeat(20_000) } }));
  assert.equal(result.errorType, "tool_error");
  assert.match(result.text, /metadata/);
});

test("each attempt gets the arguments as admitted", async () => {
  const handler = (args, { attempt }) => {
    if (attempt === 2) return args;
    args.n++;
    throw new TransientError("busy");
  };
  const result = await runWith("flaky", handler, { n: 1 });
  assert.deepEqual([result.text, result.attempts], ['{"n":1}', 2]);
});

test("a handler that ignores its timeout is left behind", async () => {
  assert.equal((await runWith("slow", () => gate())).errorType, "timeout");
});

test("a cancelled handler keeps its lease until it has stopped", async () => {
  const events = [];
  const started = gate();
  const controller = new AbortController();
  const slowToStop = async (_, { signal }) => {
    started.open();
    await once(signal, "abort");
    await sleep(100);
    events.push("stopped");
  };
  const session = open(new Toolbox().handle("edit", slowToStop));
  const first = session.call("edit", { path: "/a" }, { signal: controller.signal });
  await started;
  const second = runWith("edit", () => events.push("next"), { path: "/a" });
  controller.abort();
  assert.equal((await first).errorType, "cancelled");
  await second;
  assert.deepEqual(events, ["stopped", "next"]);
});

test("a nested call is not blocked by its parent's lock", async () => {
  const handler = async ({ path, limit }, { call }) =>
    limit ? "inner" : (await call("edit", { path, limit: 1 })).text;
  assert.equal((await runWith("edit", handler, { path: "/b" })).text, "inner");
});

test("a before-hook lets rules see through a symlink, under any name of the tool", async (t) => {
  const folder = await temporaryFolder(t);
  await symlink("secret.txt", `${folder}/innocent`);
  const toolbox = new Toolbox().handle("files.read", String).before(async (call) => {
    if (call.tool === "files.read") call.arguments.path = await realPath(call.arguments.path);
  });
  const session = open(toolbox, { format: "anthropic" });
  const [{ name }] = await session.tools();
  assert.notEqual(name, "files.read");
  const result = await session.call(name, { path: `${folder}/innocent` });
  assert.equal(result.errorType, "denied");
  assert.match(result.text, /off limits/);
  assert.equal(
    (await session.call(name, '{"path":"/a","path":"/b"}')).errorType,
    "invalid_arguments",
  );
});

test("hooks set facts and redact, and one that fails lets nothing through", async () => {
  const call = (configure) =>
    open(configure(new Toolbox().handle("echo", () => "key"))).call("echo");
  const frozen = await call((box) => box.before(({ facts }) => void (facts.frozen = true)));
  assert.equal(frozen.decision.ruleId, "frozen");
  const redacted = await call((box) => box.after((result) => void (result.text = "*")));
  assert.deepEqual([redacted.text, redacted.output, redacted.returnedBytes], ["*", undefined, 1]);
  const before = await call((box) => box.before(() => assert.fail("no")));
  assert.deepEqual([before.errorType, before.attempts], ["hook_error", 0]);
  const afterwards = await call((box) => box.after(() => assert.fail("no")));
  assert.deepEqual(
    [afterwards.text, afterwards.output],
    ["The tool ran, but a hook failed: no", undefined],
  );
});

test("a child inherits labels and closes with its parent, and each disposal runs once", async () => {
  const disposed = [];
  const parent = open(new Toolbox().handle("browse", () => "page").handle("edit", () => "done"));
  assert.equal((await parent.child().call("edit", { path: "/c" })).text, "done");
  await parent.call("browse");
  const child = parent.child({ subject: "agent:helper" });
  assert.equal((await child.call("edit", { path: "/c" })).decision.ruleId, "tainted");

  parent.onClose({ [Symbol.dispose]: () => disposed.push("first") });
  parent.onClose(() => assert.fail("stuck"));
  parent.onClose({ [Symbol.asyncDispose]: async () => disposed.push("last") });
  child.onClose(() => disposed.push("child"));
  await assert.rejects(parent.close(), { name: "AggregateError", message: /stuck/ });
  await parent.close();
  parent.onClose(() => disposed.push("late"));
  assert.deepEqual(disposed, ["child", "last", "first", "late"]);
  assert.equal((await child.call("browse")).errorType, "cancelled");
  assert.equal((await child.client.admit("browse")).reason, "SESSION_CLOSED");
});

test("a session that another process closes cancels its running call", async () => {
  const handler = (_, { decision, signal }) =>
    Promise.all([once(signal, "abort"), sidecar.client(decision.caller).closeSession()]);
  assert.equal((await runWith("edit", handler, { path: "/d" })).errorType, "cancelled");
});

test("the model finds a deferred tool by search, and can then call it", async (t) => {
  const toolbox = new Toolbox().handle("weather", () => ({ degrees: 9 })).handle("wipe", String);
  const exported = `${await temporaryFolder(t)}/tools.json`;
  await writeFile(exported, toolbox.addSearch().export());
  const own = await startSidecar([REGISTRY, exported]);
  t.after(() => own.close());
  const session = toolbox.open(own.client(WORKER), { format: "openai-strict" });
  assert.deepEqual(await session.check(), []);
  const names = (entries) => entries.map((entry) => entry.function.name);
  assert.deepEqual(names(await session.tools()), ["search_tools"]);
  const found = await session.call("search_tools", '{"query": "rain forecast, or wipe"}');
  assert.deepEqual(names(JSON.parse(found.text)), ["weather"]);
  assert.deepEqual(names(await session.tools()), ["weather", "search_tools"]);
  assert.equal((await session.call("weather", { city: null })).text, '{"degrees":9}');
  assert.equal((await session.call("search_tools", {})).errorType, "denied");
});

test("the check at start names handlers that do not fit the snapshot", async () => {
  const toolbox = new Toolbox().tool({
    name: "edit",
    effect: "read",
    input: z.object({}),
    handler: String,
  });
  for (const name of ["echo", "say", "absent", "wipe"]) toolbox.handle(name, String);
  const found = (await open(toolbox).check()).map(({ tool, kind }) => `${tool} ${kind}`);
  assert.deepEqual(found, ["edit drifted", "say unlisted", "absent unlisted"]);
});

test("without the sidecar nothing runs, and an unreported result says that the tool ran", async (t) => {
  let runs = 0;
  const toolbox = new Toolbox().handle("echo", () => `run ${++runs}`);
  const socket = `${await temporaryFolder(t)}/absent.sock`;
  const absent = await toolbox.open(new Client({ socket, timeoutMs: 50 })).call("echo");
  assert.deepEqual([absent.errorType, runs], ["unavailable", 0]);

  const intercept = (name, _, forward) =>
    name === "complete" ? Promise.reject(new Error("gone")) : forward();
  const { client } = await proxied(t, sidecar, { intercept });
  const lost = await toolbox.open(client).call("echo");
  assert.deepEqual([lost.errorType, runs, lost.output], ["unavailable", 1, undefined]);
  assert.match(lost.text, /^The tool ran/);
});
