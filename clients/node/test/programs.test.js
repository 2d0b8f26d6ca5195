import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";
import { promisify } from "node:util";

import { startSidecar } from "admitd/testing";

import { inPackage } from "./support/fixtures.js";

const sidecar = await startSidecar(inPackage("example/registry"));
after(() => sidecar.close());

function node(program, ...args) {
  const env = { ...process.env, ADMITD_SOCKET: sidecar.socket };
  return promisify(execFile)(process.execPath, [inPackage(program), ...args], { env });
}

test("the example's registry is what it exports", async () => {
  const { stdout } = await node("dist/example/agent.js", "--export");
  assert.equal(stdout, await readFile(inPackage("example/registry/tools.json"), "utf8"));
});

test("the example runs, with no drift from its own export", async () => {
  const { stdout, stderr } = await node("dist/example/agent.js");
  assert.match(stdout, /^ok: Saved\. Notes: 1\.\ndenied: .*Secrets do not.*\ndenied: .*text/);
  assert.equal(stderr, "");
});

test("the demo prints a line for each call", async () => {
  const calls = ["save_note", '{"title":"a","text":"b"}', "absent", "{}"];
  const { stdout } = await node("dist/programs/demo.js", "notes", "agent:writer", ...calls);
  assert.match(stdout, /^READY save_note( sha256:\w{64}){2}\nDENIED absent UNKNOWN_TOOL\n$/);
  await assert.rejects(node("dist/programs/demo.js", "notes"), { code: 2, stderr: /usage/ });
});
