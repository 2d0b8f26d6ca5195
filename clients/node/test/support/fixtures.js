import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const inPackage = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export const REGISTRY = inPackage("test/registry");
export const WORKER = { project: "demo", subject: "agent:worker" };
export const DESKTOP = { project: "desktop", subject: "agent:worker" };

export async function temporaryFolder(t) {
  const folder = await realpath(await mkdtemp(join(tmpdir(), "admitd-test-")));
  t.after(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

export async function until(condition) {
  for (const end = Date.now() + 60_000; Date.now() < end; await sleep(5)) {
    if (await condition()) return;
  }
  throw new Error(`never true: ${condition}`);
}

/** A promise that the test resolves by calling its `open`. */
export function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}
