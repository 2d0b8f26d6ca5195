use std::sync::Arc;

use serde::Serialize;

use super::run::Start;
use super::session::State;
use crate::{Call, CancellationToken, Ready, ToolError, ToolResult};

/// What a handler gets besides its arguments.
#[derive(Clone)]
pub struct Context {
    pub(super) state: Arc<State>,
    pub(super) ready: Arc<Ready>,
    pub(super) cancel: CancellationToken,
    pub(super) attempt: u32,
}

impl Context {
    /// The decision that lets this call run.
    pub fn decision(&self) -> &Ready {
        &self.ready
    }

    /// The number of this attempt, from 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Cancelled on timeout, cancellation, a lost lease or the session's close. The handler's future
    /// is dropped one second later.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.cancel
    }

    /// Calls another tool. This call's leases do not block it, and it is cancelled with this call.
    pub async fn call(&self, tool: &str, arguments: &(impl Serialize + ?Sized)) -> ToolResult {
        self.run(Call::new(tool, arguments)).await
    }

    /// Like [`call`](Self::call), with the options of a [`Call`].
    pub async fn run(&self, call: Call) -> ToolResult {
        // A handler uses real names, whatever format the model sees.
        self.state.run(Start::Call(call.parent(&self.ready.id)), &self.cancel, None).await
    }

    /// Runs `disposal` when the session closes, or at once if it already has.
    pub fn on_close(&self, disposal: impl Future<Output = Result<(), ToolError>> + Send + 'static) {
        self.state.on_close(Box::pin(disposal));
    }
}
