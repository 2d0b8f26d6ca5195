/** Waiting for a person, across restarts of the sidecar. */

import { type Bounds, type Connection, RETRY_PAUSE_MS } from "./connection.js";
import { hasCode, isInterruption } from "./errors.js";
import {
  AdmissionServiceService as rpc,
  Approval as WireApproval,
} from "./generated/admitd/v1/admission.js";
import { type Approval, type Caller, toApproval } from "./messages.js";
import { sleep } from "./signals.js";

/** One request waits no longer, so that each has a deadline. */
const POLL_MS = 30_000;
/** A wait outlives a sidecar that is away for this long. */
const OUTAGE_MS = 60_000;

/** Returns the approval once it is decided, or as it stands after `waitMs`. */
export async function awaitApproval(
  connection: Connection,
  request: { caller: Caller; approvalId: string },
  waitMs: number,
  { timeoutMs, signal }: Bounds,
): Promise<Approval> {
  const end = performance.now() + waitMs;
  let giveUp = Infinity;
  for (;;) {
    const pollMs = Math.ceil(Math.min(Math.max(end - performance.now(), 0), POLL_MS));
    try {
      const reply = await connection.unary(
        rpc.waitApproval,
        { ...request, waitMs: pollMs },
        { timeoutMs: pollMs + timeoutMs, signal },
      );
      const approval = toApproval(WireApproval.create({ ...reply.approval, state: reply.state }));
      if (approval.state !== "pending" || performance.now() >= end) return approval;
      giveUp = Infinity;
    } catch (error) {
      if (!isInterruption(error) && !hasCode(error, "deadline_exceeded")) throw error;
      giveUp = Math.min(giveUp, end, performance.now() + OUTAGE_MS);
      if (performance.now() >= giveUp) throw error;
    }
    await sleep(RETRY_PAUSE_MS, signal);
  }
}
