/** Search, as a tool that a model can call. */

import { type JsonInput, type JsonObject, jsonText, parseStrict } from "../json.js";
import type { Format } from "../messages.js";
import { Failure } from "./results.js";

export const SEARCH_TOOL = "search_tools";
export const SEARCH_RESULTS = 5;

/** Its entry in a provider's tool list. */
export function searchEntry(format: Format): JsonObject {
  const tool = {
    name: SEARCH_TOOL,
    description: "Find more tools. Returns the best matches, which you can then call by name.",
  };
  const schema = {
    type: "object",
    properties: { query: { type: "string", description: "What you want to do, in a few words." } },
    required: ["query"],
    additionalProperties: false,
  };
  const entries: Record<Format, JsonObject> = {
    mcp: { ...tool, inputSchema: schema },
    openai: { type: "function", function: { ...tool, parameters: schema } },
    openai_strict: { type: "function", function: { ...tool, parameters: schema, strict: true } },
    anthropic: { ...tool, input_schema: schema },
    gemini: { ...tool, parametersJsonSchema: schema },
  };
  return entries[format];
}

export function queryOf(args: JsonInput): string {
  const { query } = parseStrict(jsonText(args));
  if (typeof query === "string") return query;
  throw new Failure("invalid_arguments", `${SEARCH_TOOL} needs a "query", which is a string.`);
}
