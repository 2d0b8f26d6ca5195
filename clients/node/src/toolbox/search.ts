/** Search, as a tool that a model can call. */

import type { Registration } from "./tools.js";

export const SEARCH_RESULTS = 5;

/** It has no handler of its own: the session searches, since it remembers what was found. */
export const SEARCH: Registration = {
  name: "search_tools",
  version: "1.0.0",
  entry: {
    name: "search_tools",
    version: "1.0.0",
    description: "Find more tools. Returns the best matches, which you can then call by name.",
    effect: "read",
    concurrency_safe: true,
    retry_safe: true,
    input_schema: {
      type: "object",
      properties: {
        query: { type: "string", maxLength: 4096, description: "What the tool should do." },
        limit: { type: "integer", minimum: 1, maximum: 100, default: SEARCH_RESULTS },
      },
      required: ["query"],
    },
  },
};
