/** What the adapters of agent frameworks share. */

import type { JsonInput } from "../json.js";
import type { Result } from "../toolbox/results.js";
import { type CallOptions, type Session, usable } from "../toolbox/session.js";

export interface GuardOptions {
  /**
   * In a project with `host_approval: true`, ask through the framework's own approval flow instead
   * of the queue. Set it only if nobody else can write the history or run state that holds the answer.
   */
  hostApproval?: boolean;
}

/** The items that name a tool which the session's caller may use. */
export async function permitted<T>(
  session: Session,
  items: readonly T[],
  nameOf: (item: T) => string,
  options: CallOptions = {},
): Promise<T[]> {
  const found = await Promise.all(
    items.map((item) => usable(session.client, nameOf(item), options)),
  );
  return items.filter((_, index) => found[index]);
}

/** Whether to prompt the user. A failure means no: the real call then meets it, and reports it. */
export async function needsHost(
  session: Session,
  tool: string,
  args: unknown,
  options: CallOptions,
): Promise<boolean> {
  const decision = await session.dryRun(tool, args as JsonInput, options).catch(() => undefined);
  if (decision?.outcome !== "dry_run") return false;
  return decision.would === "approval_required" && decision.hostApproval;
}

/** Passes on the user's yes. Without one, the session's own way of asking stands. */
export function confirmedIf(approved: boolean | undefined): CallOptions {
  return approved === true ? { confirm: () => true } : {};
}

/** Whether the model may get the tool's own output rather than the result's text. */
export function isIntact(result: Result): boolean {
  return !result.errorType && !result.truncated && result.output !== undefined;
}
