//! What a tool returns, and the result that the model gets.

use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::Serialize;

use crate::{Decision, json, wire};

/// What a tool produced.
#[derive(Debug, Clone, Default, PartialEq)]
#[must_use]
pub struct Output {
    pub(crate) text: String,
    pub(crate) json: String,
    pub(crate) metadata: BTreeMap<String, String>,
}

impl Output {
    /// Text for the model.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Adds structured output, which a tool with an output schema must have. The model gets it if
    /// there is no text.
    pub fn with_json(self, value: &(impl Serialize + ?Sized)) -> crate::Result<Self> {
        Ok(Self { json: json::write(value)?, ..self })
    }

    /// Adds a value that comes back in the result, and that the model never sees.
    pub fn with_metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }
}

/// Structured output. The schema of `T` is the tool's output schema.
#[derive(Debug, Clone)]
pub struct Json<T>(pub T);

/// What a handler may return: text, [`Json`], or an [`Output`].
pub trait IntoOutput {
    /// Converts the value.
    fn into_output(self) -> Result<Output, ToolError>;

    /// The output schema to export.
    fn schema() -> Option<Schema> {
        None
    }
}

impl IntoOutput for Output {
    fn into_output(self) -> Result<Output, ToolError> {
        Ok(self)
    }
}

impl IntoOutput for String {
    fn into_output(self) -> Result<Output, ToolError> {
        Ok(Output::text(self))
    }
}

impl IntoOutput for &str {
    fn into_output(self) -> Result<Output, ToolError> {
        Ok(Output::text(self))
    }
}

impl<T: Serialize + JsonSchema> IntoOutput for Json<T> {
    fn into_output(self) -> Result<Output, ToolError> {
        Ok(Output::default().with_json(&self.0)?)
    }

    fn schema() -> Option<Schema> {
        Some(SchemaSettings::default().for_serialize().into_generator().into_root_schema_for::<T>())
    }
}

/// How a tool, a hook or a disposal failed. `?` converts any error into one.
#[derive(Debug, Clone, PartialEq)]
pub struct ToolError {
    pub(crate) kind: ErrorType,
    pub(crate) message: String,
}

impl ToolError {
    /// A failure that running the tool again would not cure.
    pub fn new(message: impl Into<String>) -> Self {
        Self::of(ErrorType::ToolError, message)
    }

    /// A failure that may pass. A `retry_safe` tool is run again.
    pub fn transient(message: impl Into<String>) -> Self {
        Self::of(ErrorType::Transient, message)
    }

    /// A failure of any type, for code that calls [`Client::complete`](crate::Client::complete).
    pub fn of(kind: ErrorType, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

impl std::fmt::Display for ToolError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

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
