/**
 * Sends Admit requests. A lone one leaves at once, and those that arrive meanwhile leave together.
 * Each keeps its own deadline and signal. Sending one again is safe, because it has a call id.
 */

import {
  type Bounds,
  checkText,
  type Connection,
  MESSAGE_BYTES,
  RETRY_PAUSE_MS,
} from "./connection.js";
import { hasCode, isInterruption } from "./errors.js";
import {
  AdmissionServiceService as rpc,
  AdmitRequest,
  type Decision,
} from "./generated/admitd/v1/admission.js";
import { onAbort, sleep } from "./signals.js";

const BATCH_CALLS = 256;
const BATCH_BYTES = 4 * 1024 * 1024;
const IN_FLIGHT = 2;

/** One request and the promise of its decision. */
export class Ticket {
  readonly decision: Promise<Decision>;
  readonly bytes: number;
  readonly deadline: number;
  open = true;
  resolve!: (decision: Decision) => void;
  reject!: (error: unknown) => void;
  /** Told when the caller stops waiting. */
  onAbandon?: () => void;
  /** The failure that it is being sent again for. */
  interruption?: Error;

  constructor(
    readonly request: AdmitRequest,
    connection: Connection,
    { timeoutMs, signal }: Bounds,
  ) {
    checkText(request);
    this.bytes = AdmitRequest.encode(request).finish().length;
    if (this.bytes > MESSAGE_BYTES) {
      const detail = `the call takes more than ${MESSAGE_BYTES} bytes`;
      throw connection.error("invalid_argument", detail, "TOO_LARGE");
    }
    this.deadline = performance.now() + timeoutMs;
    const settled = new Promise<Decision>((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
    const abandon = (error: unknown): void => {
      this.open = false;
      this.reject(error);
      this.onAbandon?.();
    };
    const timer = setTimeout(() => {
      abandon((connection.connected && this.interruption) || connection.timedOut());
    }, timeoutMs);
    const forget = onAbort(signal, () => abandon(signal?.reason));
    this.decision = settled.finally(() => {
      clearTimeout(timer);
      forget();
    });
  }
}

export class Merger {
  readonly #connection: Connection;
  readonly #queue: Ticket[] = [];
  #inFlight = 0;
  #scheduled = false;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  merge(ticket: Ticket): void {
    this.#queue.push(ticket);
    if (this.#inFlight === 0) return this.#flush();
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      this.#flush();
    });
  }

  /** Sends these in order, apart from all others. Failures go to the tickets. */
  async sendAll(tickets: Ticket[]): Promise<void> {
    while (tickets.length > 0) await this.#send(takeBatch(tickets));
  }

  #flush(): void {
    while (this.#inFlight < IN_FLIGHT && this.#queue.length > 0) {
      this.#inFlight++;
      void this.#send(takeBatch(this.#queue)).finally(() => {
        this.#inFlight--;
        this.#flush();
      });
    }
  }

  async #send(batch: Ticket[]): Promise<void> {
    while ((batch = batch.filter((ticket) => ticket.open)).length > 0) {
      const withdrawal = new AbortController();
      try {
        const decisions = await this.#exchange(batch, withdrawal);
        return decisions.forEach((decision, index) => batch[index]?.resolve(decision));
      } catch (error) {
        if (withdrawal.signal.aborted) continue;
        if (hasCode(error, "resource_exhausted") && batch.length > 1) {
          await this.#send(batch.slice(0, batch.length >> 1));
          return this.#send(batch.slice(batch.length >> 1));
        }
        if (!isInterruption(error)) return batch.forEach((ticket) => ticket.reject(error));
        for (const ticket of batch) ticket.interruption = error;
        await sleep(RETRY_PAUSE_MS);
      }
    }
  }

  async #exchange(batch: Ticket[], withdrawal: AbortController): Promise<Decision[]> {
    const connection = this.#connection;
    // A call that was given up while the sidecar was away must not be decided on its return.
    const onAbandon = (): void => {
      if (!connection.connected || !batch.some((ticket) => ticket.open)) withdrawal.abort();
    };
    for (const ticket of batch) ticket.onAbandon = onAbandon;

    const last = Math.max(...batch.map((ticket) => ticket.deadline));
    const bounds = { timeoutMs: last - performance.now(), signal: withdrawal.signal };
    const requests = batch.map((ticket) => ticket.request);
    const decisions =
      requests.length === 1
        ? [(await connection.unary(rpc.admit, requests[0] as AdmitRequest, bounds)).decision]
        : (await connection.unary(rpc.admitBatch, { requests }, bounds)).decisions;
    if (decisions.length !== batch.length || decisions.includes(undefined)) {
      throw connection.error("data_loss", "the reply does not hold one decision for each call");
    }
    return decisions as Decision[];
  }
}

/** Removes the first tickets that fit in one request. One that is too big for a batch goes alone. */
function takeBatch(queue: Ticket[]): Ticket[] {
  let bytes = 0;
  const end = queue.findIndex((ticket, index) => {
    bytes += ticket.bytes;
    return index > 0 && (index === BATCH_CALLS || bytes > BATCH_BYTES);
  });
  return queue.splice(0, end < 0 ? queue.length : end);
}
