use std::fmt;

use tonic::Code;

use crate::{ApprovalState, Reason};

/// The result of talking to the sidecar.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no answer. Every error means "do not run the tool"; a denial is not an error.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// The client is set up or used wrongly.
    Usage(String),
    /// Arguments or facts are not plain JSON, or do not fit in a message.
    InvalidJson(String),
    /// The sidecar could not be reached, or could not answer, before the deadline.
    #[non_exhaustive]
    Unavailable {
        /// The socket that was tried.
        socket: String,
        /// The last failure.
        cause: String,
        /// The `admitd-reason` trailer.
        reason: Option<Reason>,
    },
    /// The sidecar answered with a status other than OK.
    #[non_exhaustive]
    Refused {
        /// The socket that answered.
        socket: String,
        /// The gRPC status code.
        code: Code,
        /// The status text.
        message: String,
        /// The `admitd-reason` trailer.
        reason: Option<Reason>,
    },
    /// The approval has expired or was used, so its call cannot be resumed.
    ApprovalOver(ApprovalState),
    /// A receipt does not permit the call.
    Receipt(String),
    /// The session is closed, but these disposals failed.
    Disposal(Vec<String>),
}

impl Error {
    /// The sidecar's own reason, where it gave one.
    pub fn reason(&self) -> Option<Reason> {
        match self {
            Self::Unavailable { reason, .. } | Self::Refused { reason, .. } => *reason,
            _ => None,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usage(cause) => f.write_str(cause),
            Self::InvalidJson(cause) => write!(f, "not usable as JSON: {cause}"),
            Self::Unavailable { socket, cause, .. } => {
                write!(f, "admitd at {socket} is unavailable: {cause}")
            }
            Self::Refused { socket, code, message, .. } => {
                write!(f, "admitd at {socket} answered {code:?}: {message}")
            }
            Self::ApprovalOver(state) => write!(f, "the approval is over: {state:?}"),
            Self::Receipt(cause) => write!(f, "receipt refused: {cause}"),
            Self::Disposal(causes) => write!(f, "disposal failed: {}", causes.join("; ")),
        }?;
        self.reason().map_or(Ok(()), |reason| write!(f, " ({})", reason.as_str_name()))
    }
}

impl std::error::Error for Error {}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::InvalidJson(error.to_string())
    }
}
