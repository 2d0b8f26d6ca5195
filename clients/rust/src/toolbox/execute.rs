//! A ready call: its lease, its attempts and their reports.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::run::{cancelled, unanswered};
use super::task::Task;
use super::{Context, Handler};
use crate::{CancellationToken, Completion, ErrorType, Lease, Output, ToolError, ToolResult, json};

/// How long a handler that was told to stop keeps its lease before it is dropped.
const GRACE: Duration = Duration::from_secs(1);

pub async fn execute(context: Context, handler: Option<Handler>) -> ToolResult {
    let Context { state, ready, cancel, .. } = &context;
    let Some(handler) = handler else {
        let text = format!("This runtime has no handler for {} {}.", ready.tool, ready.version);
        return give_up(&context, ToolError::of(ErrorType::NoHandler, text), 0).await;
    };
    let mut lease = None;
    if ready.execution.is_none_or(|execution| execution.hold_required) {
        match cancel.run_until_cancelled(state.client.hold(ready)).await {
            Some(Ok(held)) => lease = Some(held),
            Some(Err(error)) => return ToolResult::failed(unanswered(error)),
            None => return give_up(&context, cancelled(), 0).await,
        }
    }
    let (mut attempts, mut pause) = (0, None);
    loop {
        tokio::select! {
            biased;
            error = interrupted(cancel, &mut lease) => return give_up(&context, error, attempts).await,
            () = async { if let Some(pause) = pause { sleep(pause).await } } => attempts += 1,
        }
        let outcome =
            match attempt(&Context { attempt: attempts, ..context.clone() }, &handler, &mut lease)
                .await
            {
                Ok(outcome) => outcome,
                Err(error) => return give_up(&context, error, attempts).await,
            };
        match state.client.complete(ready, outcome).await {
            Ok(Completion::Done(result)) => return *result,
            Ok(Completion::Retry(wait)) => pause = Some(wait),
            Err(error) => {
                let text = format!("The tool ran, but its result could not be checked: {error}");
                return ToolResult {
                    attempts,
                    ..ToolResult::failed(ToolError::of(ErrorType::Unavailable, text))
                };
            }
        }
    }
}

/// What the handler returned, or why it was stopped.
async fn attempt(
    context: &Context,
    handler: &Handler,
    lease: &mut Option<Lease>,
) -> Result<Result<Output, ToolError>, ToolError> {
    let arguments = match json::parse_object(&context.ready.arguments_json) {
        Ok(arguments) => arguments,
        Err(error) => return Ok(Err(error.into())),
    };
    let seconds = context.ready.execution.unwrap_or_default().timeout_seconds;
    let stop = context.cancel.child_token();
    let mut task =
        Task::spawn(handler, (arguments, Context { cancel: stop.clone(), ..context.clone() }));
    let error = tokio::select! {
        biased;
        error = interrupted(&context.cancel, lease) => error,
        outcome = task.join() => return Ok(outcome),
        () = sleep(Duration::from_secs(seconds.into())) => {
            ToolError::of(ErrorType::Timeout, format!("The tool did not finish in {seconds} s."))
        }
    };
    stop.cancel();
    _ = timeout(GRACE, task.join()).await;
    Err(error)
}

async fn interrupted(cancel: &CancellationToken, lease: &mut Option<Lease>) -> ToolError {
    match lease {
        Some(lease) => _ = cancel.run_until_cancelled(lease.lost()).await,
        None => cancel.cancelled().await,
    }
    if cancel.is_cancelled() {
        return cancelled();
    }
    ToolError::of(
        ErrorType::LeaseLost,
        "The call lost its lease and was stopped. It may have had an effect.",
    )
}

/// Reports a call that was stopped or never started. The error stands even if the report fails.
async fn give_up(context: &Context, error: ToolError, attempts: u32) -> ToolResult {
    let result = match context.state.client.complete(&context.ready, Err(error.clone())).await {
        Ok(Completion::Done(result)) => *result,
        _ => ToolResult::failed(error),
    };
    ToolResult { attempts, ..result }
}
