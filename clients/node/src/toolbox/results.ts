/** What a toolbox call returns, and the results that are made without the sidecar. */

import { AdmitdError, type ErrorCode, messageOf } from "../errors.js";
import type { Result as WireResult } from "../generated/admitd/v1/admission.js";
import type { Report } from "../report.js";
import type { Decision } from "../messages.js";

export type ErrorType =
  | NonNullable<Report["error"]>["type"]
  | "invalid_output"
  | "denied"
  | "approval_required"
  | "busy"
  | "unavailable"
  | "invalid_arguments"
  | "hook_error";

export interface Result extends Omit<WireResult, "errorType"> {
  /** Empty on success. */
  errorType: ErrorType | "";
  /** Absent if the call got no decision. */
  decision?: Decision;
  /** What the handler returned, uncut. Absent after an error, or if a hook changed the text. */
  output?: unknown;
}

/** Ends a call with this error type. */
export class Failure<Type extends ErrorType = ErrorType> extends Error {
  constructor(
    readonly type: Type,
    message: string,
  ) {
    super(message);
  }
}

export function sessionClosed(): Failure<"cancelled"> {
  return new Failure("cancelled", "The session was closed.");
}

export function localResult(errorType: Result["errorType"], text: string): Result {
  const bytes = Buffer.byteLength(text);
  const sizes = { originalBytes: bytes, returnedBytes: bytes };
  return { text, errorType, truncated: false, ...sizes, metadata: {}, attempts: 0 };
}

const TYPE_OF_CODE: Partial<Record<ErrorCode, ErrorType>> = {
  invalid_json: "invalid_arguments",
  invalid_argument: "denied",
  permission_denied: "denied",
  not_found: "denied",
  failed_precondition: "denied",
  resource_exhausted: "busy",
  aborted: "busy",
};

/** The result of a call that stopped before its handler ran. */
export function failed(error: unknown): Result {
  if (error instanceof Failure) return localResult((error as Failure).type, error.message);
  // Anything else was thrown by the user's own code, such as a getter among the arguments.
  if (!(error instanceof AdmitdError)) return localResult("invalid_arguments", messageOf(error));
  if (error.reason === "SESSION_CLOSED") return localResult("cancelled", error.detail);
  const type = error.reason === "UNAVAILABLE" ? undefined : TYPE_OF_CODE[error.code];
  if (type) return localResult(type, error.detail);
  return localResult("unavailable", `The tool did not run. ${error.message}`);
}

export function refused(decision: Exclude<Decision, { outcome: "ready" }>): Result {
  const { outcome, reason, message, approvalId } = decision;
  if (outcome === "approval_required") {
    const advice = `Approval ${approvalId} has not been granted. Repeat the call once it is.`;
    return localResult("approval_required", `${message} ${advice}`.trim());
  }
  if (outcome === "dry_run") return localResult("denied", "A dry run cannot be run.");
  const type = reason === "UNAVAILABLE" ? "unavailable" : "denied";
  return localResult(type, message || "The call was denied.");
}
