//! How a call ended, in one form for every tool.

use std::collections::BTreeMap;

use crate::{Decision, ToolError, wire};

macro_rules! error_types {
    ($($variant:ident = $name:literal: $meaning:literal,)*) => {
        /// Why a call gave no output.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ErrorType {
            $(#[doc = $meaning] $variant,)*
        }

        impl ErrorType {
            /// The name that is the same in every client.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            fn parse(name: &str) -> Option<Self> {
                match name {
                    "" => None,
                    $($name => Some(Self::$variant),)*
                    _ => Some(Self::ToolError),
                }
            }
        }
    };
}

error_types! {
    ToolError = "tool_error": "The handler failed or panicked.",
    Transient = "transient": "The handler failed in a way that may pass, and is not run again.",
    Timeout = "timeout": "The handler ran longer than the tool's timeout.",
    Cancelled = "cancelled": "The call was cancelled, or its session closed.",
    LeaseLost = "lease_lost": "The lease ended while the handler ran.",
    NoHandler = "no_handler": "The toolbox has no handler for the tool.",
    InvalidOutput = "invalid_output": "The output does not fit the tool's output schema.",
    Denied = "denied": "The sidecar denied the call.",
    ApprovalRequired = "approval_required": "Nobody decided the approval in time.",
    Busy = "busy": "The call did not get its turn.",
    Unavailable = "unavailable": "The sidecar gave no answer.",
    InvalidArguments = "invalid_arguments": "The arguments or facts are not plain JSON.",
    HookError = "hook_error": "A hook failed or panicked.",
}

/// How a call ended, in a form that the model can read.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ToolResult {
    /// For the model: the output, or what went wrong.
    pub text: String,
    /// `None` on success.
    pub error_type: Option<ErrorType>,
    /// Whether the middle of the text is missing.
    pub truncated: bool,
    /// The UTF-8 size of the text before cutting.
    pub original_bytes: u64,
    /// The UTF-8 size of the text after cutting.
    pub returned_bytes: u64,
    /// How many times the tool ran.
    pub attempts: u32,
    /// What the handler attached.
    pub metadata: BTreeMap<String, String>,
    /// The last decision on the call, if it got that far.
    pub decision: Option<Decision>,
}

impl ToolResult {
    pub(crate) fn failed(error: ToolError) -> Self {
        let bytes = error.message.len() as u64;
        Self {
            text: error.message,
            error_type: Some(error.kind),
            original_bytes: bytes,
            returned_bytes: bytes,
            ..Self::default()
        }
    }

    pub(crate) fn reported(result: wire::Result, decision: Decision) -> Self {
        Self {
            text: result.text,
            error_type: ErrorType::parse(&result.error_type),
            truncated: result.truncated,
            original_bytes: result.original_bytes,
            returned_bytes: result.returned_bytes,
            attempts: result.attempts,
            metadata: result.metadata,
            decision: Some(decision),
        }
    }
}
