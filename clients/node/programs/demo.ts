/** Admits calls and prints each outcome with the digests that this client works out itself. */

import { AdmitdError, Client } from "admitd";

import { ownDigests } from "./own-digests.js";

const USAGE = "usage: demo [--wait] PROJECT SUBJECT [TOOL ARGUMENTS_JSON]...";

async function main(argv: string[]): Promise<number> {
  const wait = argv[0] === "--wait";
  const [project, subject, ...pairs] = argv.slice(wait ? 1 : 0);
  if (subject === undefined || pairs.length % 2 !== 0) {
    console.error(USAGE);
    return 2;
  }
  const client = new Client({ caller: { project, subject } });
  while (pairs.length > 0) {
    const [tool, args] = pairs.splice(0, 2) as [string, string];
    const decision = await (wait ? client.admitAndWait(tool, args) : client.admit(tool, args));
    if (decision.outcome === "denied") {
      console.log("DENIED", decision.tool || tool, decision.reason);
      continue;
    }
    const own = await ownDigests(client, decision, args);
    console.log(decision.outcome.toUpperCase(), decision.tool, own.input, own.action);
    if (own.input !== decision.inputDigest || own.action !== decision.actionDigest) {
      console.error(`the sidecar has ${decision.inputDigest} ${decision.actionDigest}`);
      return 1;
    }
  }
  return 0;
}

process.exitCode = await main(process.argv.slice(2)).catch((error: unknown) => {
  if (!(error instanceof AdmitdError)) throw error;
  console.error(error.message);
  return 1;
});
