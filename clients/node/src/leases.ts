import type { Bounds, Connection } from "./connection.js";
import {
  AdmissionServiceService as rpc,
  type HoldRequest,
} from "./generated/admitd/v1/admission.js";
import { onAbort } from "./signals.js";

/** A call's turn to run. Release it after `complete`. */
export interface Lease extends Disposable {
  /** Aborts when the lease ends. If the tool is still running then, it must stop. */
  readonly signal: AbortSignal;
  readonly waitedMs: number;
  release(): void;
}

/** The signal cancels only the wait: a cancelled tool needs its lease until it has stopped. */
export async function acquire(
  connection: Connection,
  request: HoldRequest,
  { timeoutMs, signal }: Bounds,
): Promise<Lease> {
  const ended = new AbortController();
  const forget = onAbort(signal, () => ended.abort(signal?.reason));
  const stream = connection.stream(rpc.hold, request, { timeoutMs, signal: ended.signal });
  const first = await stream.next().finally(forget);
  if (first.done) throw connection.error("unavailable", "the wait ended without a lease");

  const watch = async (): Promise<never> => {
    while (!(await stream.next()).done);
    throw connection.error("aborted", "the lease has ended");
  };
  watch().catch((error: unknown) => ended.abort(error));
  const release = (): void => ended.abort();
  return { ...first.value, signal: ended.signal, release, [Symbol.dispose]: release };
}
