export { Client } from "./client.js";
export type { Completion } from "./completion.js";
export {
  type Action,
  actionDigest,
  canonicalize,
  definitionDigest,
  inputDigest,
} from "./digests.js";
export { AdmitdError, type ErrorCode, type Reason, TransientError } from "./errors.js";
export type { Fence, Tool } from "./generated/admitd/v1/admission.js";
export type { Json, JsonInput, JsonObject } from "./json.js";
export type { Lease } from "./leases.js";
export type {
  Approval,
  ApprovalRequired,
  Caller,
  Decision,
  Denied,
  DryRun,
  Format,
  Ready,
} from "./messages.js";
export type * from "./options.js";
export { realPath } from "./paths.js";
export {
  type ExpectedCall,
  type ReceiptClaims,
  type VerifyOptions,
  verifyReceipt,
} from "./receipts.js";
export type { AfterHook, BeforeHook, PendingCall } from "./toolbox/hooks.js";
export type { ErrorType, Result } from "./toolbox/results.js";
export type { CallOptions, Disposal, Session, SessionOptions } from "./toolbox/session.js";
export { type Mismatch, Toolbox } from "./toolbox/toolbox.js";
export { type Context, type Handler, Output, type TypedTool } from "./toolbox/tools.js";
