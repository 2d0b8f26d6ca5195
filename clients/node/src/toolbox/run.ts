/** Runs a ready call: hold, run with a timeout, complete, and run again if the sidecar says so. */

import type { Client } from "../client.js";
import type { Report } from "../report.js";
import { AdmitdError, hasCode, messageOf, TransientError } from "../errors.js";
import type { JsonObject } from "../json.js";
import type { Ready } from "../messages.js";
import { abortable, atMost, onAbort, sleep } from "../signals.js";
import { Failure, localResult, type Result, sessionClosed } from "./results.js";
import { type Context, type Handler, Output } from "./tools.js";

/** How long a handler that was told to stop keeps its lease. Less than the sidecar's own grace. */
const GRACE_MS = 1000;

/** Why a handler is told to stop. */
type Stop = Failure<"timeout" | "cancelled" | "lease_lost">;

export interface Run {
  client: Client;
  decision: Ready;
  handler: Handler | undefined;
  /** Its reason is a `Stop`. */
  cancellation: AbortController;
  /** The parts of a handler's context that belong to the session. */
  services: (signal: AbortSignal) => Pick<Context, "call" | "onClose">;
}

interface Attempt extends Report {
  output?: unknown;
}

/** Rejects only if the handler never started. */
export async function run(call: Run): Promise<Result> {
  const { client, decision, cancellation } = call;
  const { signal } = cancellation;
  const lease = decision.execution.holdRequired
    ? await client.hold(decision, { signal })
    : undefined;
  const forget = onAbort(lease?.signal, () => cancellation.abort(lossOf(lease?.signal.reason)));
  try {
    let runs = 0;
    for (;;) {
      const attempt = signal.aborted ? stopped(signal) : await runOnce(call, ++runs);
      let reply;
      try {
        reply = await report(call, attempt);
      } catch (error) {
        return { ...unreported(attempt, signal, error), attempts: runs };
      }
      const result = { ...reply.result, attempts: call.handler ? runs : 0 } as Result;
      if (!reply.retry) return result.errorType ? result : { ...result, output: attempt.output };
      await sleep(reply.retryAfterMs, signal).catch(() => {});
    }
  } finally {
    forget();
    lease?.release();
  }
}

async function runOnce(call: Run, attempt: number): Promise<Attempt> {
  const { decision, handler, cancellation, services } = call;
  if (!handler) {
    const message = `This runtime has no handler for ${decision.tool} ${decision.version}.`;
    return { error: { type: "no_handler", message } };
  }
  const { signal } = cancellation;
  const seconds = decision.execution.timeoutSeconds;
  const timer = setTimeout(() => {
    cancellation.abort(new Failure("timeout", `The tool did not finish within ${seconds} s.`));
  }, seconds * 1000);
  const running = invoke(handler, { signal, decision, attempt, ...services(signal) });
  try {
    return await abortable(running, signal);
  } catch {
    await atMost(GRACE_MS, running);
    return stopped(signal);
  } finally {
    clearTimeout(timer);
  }
}

/** Never rejects. */
async function invoke(handler: Handler, context: Context): Promise<Attempt> {
  try {
    // Parsed for each attempt, so that none sees what an earlier one changed.
    const output = await handler(JSON.parse(context.decision.argumentsJson) as JsonObject, context);
    if (typeof output === "string") return { text: output, output };
    const { text, json, metadata } =
      output instanceof Output ? output : new Output({ json: output });
    return { text, outputJson: JSON.stringify(json), metadata, output };
  } catch (error) {
    const type = error instanceof TransientError ? "transient" : "tool_error";
    return { error: { type, message: messageOf(error) } };
  }
}

/** A report that the sidecar refuses, as for too much metadata, must still end the call. */
async function report({ client, decision }: Run, attempt: Attempt): ReturnType<Client["complete"]> {
  try {
    return await client.complete(decision, attempt);
  } catch (error) {
    if (!hasCode(error, "invalid_argument")) throw error;
    const message = `it ran, but its result was refused: ${error.detail}`;
    return client.complete(decision, { error: { type: "tool_error", message } });
  }
}

function stopped(signal: AbortSignal): Attempt {
  const { type, message } = signal.reason as Stop;
  return { error: { type, message } };
}

function lossOf(cause: unknown): Stop {
  return cause instanceof AdmitdError && cause.reason === "SESSION_CLOSED"
    ? sessionClosed()
    : new Failure(
        "lease_lost",
        "The call lost its lease and was stopped. It may have run in part.",
      );
}

/** Output that the sidecar has not checked is withheld. */
function unreported({ error }: Attempt, signal: AbortSignal, cause: unknown): Result {
  const stop = signal.reason as Stop | undefined;
  if (stop && stop.type === error?.type) return localResult(stop.type, stop.message);
  const text = `The tool ran, but its result could not be reported. ${messageOf(cause)}`;
  return localResult("unavailable", text);
}
