/** Plays one scripted toolbox session, for the conformance tests. */

import { EventEmitter, once } from "node:events";

import {
  canonicalize,
  type Client,
  type Context,
  type Json,
  type JsonObject,
  Output,
  Toolbox,
  TransientError,
} from "admitd";

import { sleep } from "../src/signals.js";

interface Step {
  sleep_ms?: number;
  text?: string;
  repeat?: number;
  json?: Json;
  echo?: boolean;
  error?: "transient" | "crash";
  dispose_fails?: boolean;
}

export interface Scenario {
  calls: {
    tool: string;
    arguments: JsonObject;
    attempts: Step[];
    set?: JsonObject;
    after_start_of?: number;
    cancel_after_ms?: number;
  }[];
  close_after_ms?: number;
}

export async function play(client: Client, scenario: Scenario): Promise<object> {
  const events = new EventEmitter().setMaxListeners(0);
  const calls = scenario.calls.map((script, index) => ({
    ...script,
    runs: 0,
    sawCancel: false,
    cancellation: new AbortController(),
    started: once(events, String(index)),
  }));
  let disposed = 0;

  const handler = async (args: JsonObject, { signal, onClose }: Context): Promise<unknown> => {
    const index = Number(args.n);
    const call = calls[index];
    if (!call) throw new Error(`no script for call ${index}`);
    const step = call.attempts[call.runs++] ?? call.attempts.at(-1) ?? {};
    onClose(() => {
      disposed++;
      if (step.dispose_fails) throw new Error("scripted disposal failure");
    });
    console.log(JSON.stringify({ event: "started", call: index }));
    events.emit(String(index));
    if (call.cancel_after_ms !== undefined) {
      setTimeout(() => call.cancellation.abort(), call.cancel_after_ms).unref();
    }
    if (step.sleep_ms) await sleep(step.sleep_ms, signal).catch(() => (call.sawCancel = true));
    if (step.error)
      throw step.error === "transient" ? new TransientError("transient") : new Error("crash");
    if (step.echo) return canonicalize(args);
    return "json" in step ? new Output({ json: step.json }) : step.text?.repeat(step.repeat ?? 1);
  };

  const toolbox = new Toolbox().before(({ arguments: args }) => {
    Object.assign(args, calls[Number(args.n)]?.set);
  });
  for (const tool of new Set(calls.map((call) => call.tool))) toolbox.handle(tool, handler);
  const session = toolbox.open(client);
  // Scripted disposals fail, and so does closing while the sidecar is away.
  const close = (): Promise<void> => session.close().catch(() => {});

  const turns = calls.map(async (call) => calls[call.after_start_of ?? -1]?.started);
  const running = calls.map(async (call, index) => {
    await turns[index];
    const { signal } = call.cancellation;
    const result = await session.call(call.tool, { n: index, ...call.arguments }, { signal });
    // Those that wait for a handler which never started must not wait for ever.
    events.emit(String(index));
    const { errorType, text, truncated } = result;
    return { error_type: errorType, text, truncated, runs: call.runs, saw_cancel: call.sawCancel };
  });
  if (scenario.close_after_ms !== undefined) {
    await Promise.all(turns);
    await sleep(scenario.close_after_ms);
    await close();
  }
  const results = await Promise.all(running);
  await close();
  return { results, disposed };
}
