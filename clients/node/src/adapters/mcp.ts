/**
 * Guards a server of the MCP TypeScript SDK, version 1 or 2. The SDK has no middleware and its tool
 * callbacks get no raw arguments, so the low-level handlers are wrapped as they are set.
 */

import { AdmitdError } from "../errors.js";
import type { Session } from "../toolbox/session.js";
import { Output } from "../toolbox/tools.js";
import { isIntact, permitted } from "./guard.js";

/** The SDK's `Server`. */
export interface LowLevelServer {
  setRequestHandler(...args: never[]): void;
  assertCanSetRequestHandler(method: string): void;
}

export interface GuardServerOptions {
  /** How long a call waits for approval. 45,000 by default, since clients give up after 60 s. */
  waitMs?: number;
}

interface Request {
  method: string;
  params: { name: string; arguments?: object };
}

/** Version 1 has `signal`, and version 2 `mcpReq.signal`. */
interface RequestContext {
  signal?: AbortSignal;
  mcpReq?: { signal: AbortSignal };
}

interface Reply {
  tools?: { name: string }[];
  content?: { type: string; text?: string }[];
  structuredContent?: unknown;
  isError?: boolean;
  resultType?: string;
}

type RequestHandler = (request: Request, context: RequestContext) => Reply | Promise<Reply>;

const INVALID_PARAMS = -32602;
const NAMING = { format: "mcp" } as const;

/**
 * Lists only the tools that the caller may use, and takes each call through the session.
 * Call it on an `McpServer` or a `Server` before any tool is registered.
 */
export function guardServer(
  target: LowLevelServer | { server: LowLevelServer },
  session: Session,
  { waitMs = 45_000 }: GuardServerOptions = {},
): void {
  const server = "server" in target ? target.server : target;
  try {
    server.assertCanSetRequestHandler("tools/call");
    server.assertCanSetRequestHandler("tools/list");
  } catch (cause) {
    const detail =
      "the server already handles tools: call guardServer before registering any, " +
      "and leave `capabilities.tools` out of an McpServer's options";
    throw new AdmitdError("failed_precondition", detail, { cause });
  }

  const guard =
    (handler: RequestHandler): RequestHandler =>
    async (request, context) => {
      if (request.method === "tools/call") return call(session, waitMs, handler, request, context);
      const reply = await handler(request, context);
      if (request.method !== "tools/list") return reply;
      const tools = await permitted(session, reply.tools ?? [], (tool) => tool.name, NAMING);
      return { ...reply, tools };
    };
  const set = server.setRequestHandler.bind(server) as (...args: unknown[]) => void;
  server.setRequestHandler = (method: unknown, ...rest: unknown[]) => {
    if (rest.length === 1) return set(method, guard(rest[0] as RequestHandler));
    if (method === "tools/call" || method === "tools/list") {
      throw new AdmitdError("invalid_argument", `${method} with its own schemas cannot be guarded`);
    }
    set(method, ...rest);
  };
}

async function call(
  session: Session,
  waitMs: number,
  handler: RequestHandler,
  request: Request,
  context: RequestContext,
): Promise<Reply> {
  const { mcpReq } = context;
  let reply: Reply = {};
  const result = await session.call(request.params.name, request.params.arguments, {
    ...NAMING,
    waitMs,
    signal: (mcpReq ?? context).signal,
    handler: async (args, { signal }) => {
      reply = await handler(
        { ...request, params: { ...request.params, arguments: args } },
        { ...context, ...(mcpReq ? { mcpReq: { ...mcpReq, signal } } : { signal }) },
      );
      const text = (reply.content ?? []).flatMap((part) => part.text ?? []).join("\n");
      if (reply.resultType === "input_required") throw new Error("The tool needs more input.");
      if (reply.isError) throw new Error(text);
      return new Output({ text, json: reply.structuredContent });
    },
  });
  if (isIntact(result)) return reply;
  if (result.errorType === "tool_error" && reply.resultType === "input_required") return reply;
  if (result.decision?.reason === "UNKNOWN_TOOL") {
    throw Object.assign(new Error(result.text), { code: INVALID_PARAMS });
  }
  const content = [{ type: "text", text: result.text }];
  if (result.output === undefined) return { content, isError: result.errorType !== "" };
  const others = (reply.content ?? []).filter((part) => part.type !== "text");
  return { ...reply, content: [...content, ...others] };
}
