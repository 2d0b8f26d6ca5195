/** A runtime's handlers and hooks. One toolbox serves any number of sessions. */

import type { Client } from "../client.js";
import { canonicalize } from "../digests.js";
import { AdmitdError, hasCode } from "../errors.js";
import type { JsonObject } from "../json.js";
import type { AfterHook, BeforeHook, Hooks } from "./hooks.js";
import { Session, type SessionOptions } from "./session.js";
import {
  type Handler,
  Handlers,
  type Registration,
  registrationOf,
  type TypedTool,
} from "./tools.js";

/** A handler that does not fit the snapshot. `forbidden` means that this caller cannot compare it. */
export interface Mismatch {
  tool: string;
  kind: "unlisted" | "drifted" | "forbidden";
  message: string;
}

const SCHEMAS = ["input_schema", "output_schema", "facts_schema"];

export class Toolbox {
  readonly #handlers = new Handlers();
  readonly #hooks: Hooks = { before: [], after: [] };

  /** Adds a tool whose schema and handler have one source. */
  add<Arguments>(tool: TypedTool<Arguments>): this {
    this.#handlers.add(registrationOf(tool));
    return this;
  }

  /** Adds the handler of a tool that the registry describes. Without `version` it serves all. */
  handle(name: string, handler: Handler, { version = "" }: { version?: string } = {}): this {
    this.#handlers.add({ name, version, handler });
    return this;
  }

  before(hook: BeforeHook): this {
    this.#hooks.before.push(hook);
    return this;
  }

  after(hook: AfterHook): this {
    this.#hooks.after.push(hook);
    return this;
  }

  /** The text of a registry file with the typed tools, for `admitd build`. It is JSON. */
  exportRegistry(): string {
    const tools = this.#handlers.all().flatMap(({ entry }) => (entry ? [entry] : []));
    return `${JSON.stringify({ tools }, null, 2)}\n`;
  }

  /** Compares the handlers with the sidecar's snapshot. Call it at start. */
  async check(client: Client): Promise<Mismatch[]> {
    const mismatches: Mismatch[] = [];
    for (const registration of this.#handlers.all()) {
      const { name: tool, version } = registration;
      const [kind, problem] = (await compare(client, registration)) ?? [];
      const label = version ? `${tool} ${version}` : tool;
      if (kind) mismatches.push({ tool, kind, message: `${label}: ${problem}` });
    }
    return mismatches;
  }

  /** Calls tools in the client's session. For another one, pass `client.newSession()`. */
  open(client: Client, options: SessionOptions = {}): Session {
    return new Session(client, this.#handlers, this.#hooks, options);
  }
}

async function compare(
  client: Client,
  { name, version, entry }: Registration,
): Promise<[Mismatch["kind"], string] | undefined> {
  let tool;
  try {
    tool = await client.resolve(name, { version });
  } catch (error) {
    if (error instanceof AdmitdError && error.reason === "AMBIGUOUS_VERSION") return undefined;
    if (hasCode(error, "permission_denied")) return ["forbidden", error.detail];
    if (hasCode(error, "not_found")) return ["unlisted", error.detail];
    throw error;
  }
  if (tool.name !== name) return ["unlisted", `it is only an alias of ${tool.name}`];
  const signed = JSON.parse(tool.definitionJson) as JsonObject;
  const drifted = SCHEMAS.filter(
    (field) => entry && canonicalize(entry[field] ?? null) !== canonicalize(signed[field] ?? null),
  );
  if (drifted.length === 0) return undefined;
  return ["drifted", `the snapshot has another ${drifted.join(" and ")}`];
}
