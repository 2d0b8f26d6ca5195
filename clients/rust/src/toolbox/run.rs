//! The life of one call: hooks, admission, approval, lease, attempts, report.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::session::{State, crashed};
use super::{Callback, Context, Draft, Handler};
use crate::client::connection::after;
use crate::wire::AdmitRequest;
use crate::{
    ApprovalState, Call, CancellationToken, Code, Completion, Decision, Details, Error, ErrorType,
    Lease, Output, Ready, Reason, ToolError, ToolResult, json,
};

/// How long a handler that was told to stop keeps its lease before it is dropped.
const GRACE: Duration = Duration::from_secs(1);

/// `handler` stands in for the toolbox's own handlers.
pub async fn call(
    state: Arc<State>,
    call: Call,
    cancel: CancellationToken,
    handler: Option<Handler>,
) -> ToolResult {
    let mut decision = None;
    let admitted = cancel.run_until_cancelled(admit(&state, call, &mut decision)).await;
    let mut result = match admitted.unwrap_or_else(|| Err(cancelled())) {
        Ok(ready) => {
            let handler = handler.or_else(|| state.toolbox.find(&ready.tool, &ready.version));
            execute(Context { state: state.clone(), ready: Arc::new(ready), cancel }, handler).await
        }
        Err(error) => ToolResult::failed(error),
    };
    result.decision.clone_from(&decision);
    for hook in &state.toolbox.after {
        let attempts = result.attempts;
        result = match run_hook(hook, result).await {
            Ok(changed) => changed,
            Err(error) => return ToolResult { attempts, decision, ..ToolResult::failed(error) },
        };
    }
    result
}

/// Keeps the latest decision in `latest`, for the result of a call that is cancelled meanwhile.
async fn admit(
    state: &State,
    mut call: Call,
    latest: &mut Option<Decision>,
) -> Result<Ready, ToolError> {
    if let (Some(format), 0) = (state.toolbox.format, call.request.format) {
        call = call.format(format);
    }
    let client = &state.client;
    let request = client.prepare(run_before_hooks(state, call).await?).map_err(unanswered)?;
    let until = after(state.toolbox.approval_wait.unwrap_or(Duration::MAX));
    let decision = latest.insert(client.decide(&request).await.map_err(unanswered)?);
    loop {
        confirm(state, &request, decision).await?;
        match client.after_approval(&request, decision, until).await.map_err(unanswered)? {
            Some(next) => *decision = next,
            None => break,
        }
    }
    Err(match decision {
        Decision::Ready(ready) => return Ok(ready.clone()),
        Decision::WouldBeReady(_) => ToolError::of(ErrorType::Denied, "A dry run is never run."),
        Decision::ApprovalRequired(Details { approval_id, message, .. }) => ToolError::of(
            ErrorType::ApprovalRequired,
            format!(
                "{message} The call has not run. Repeat it once approval {approval_id} is granted."
            ),
        ),
        Decision::Denied(denial) if denial.reason() == Reason::Unavailable => {
            ToolError::of(ErrorType::Unavailable, &denial.message)
        }
        Decision::Denied(denial) => ToolError::of(ErrorType::Denied, &denial.message),
    })
}

async fn run_before_hooks(state: &State, mut call: Call) -> Result<Call, ToolError> {
    if state.toolbox.before.is_empty() || call.fault.is_some() {
        return Ok(call);
    }
    let request = &mut call.request;
    let mut draft = Draft {
        tool: request.tool.clone(),
        arguments: json::parse_object(&request.arguments_json).map_err(unanswered)?,
        facts: json::parse_object(&request.facts_json).map_err(unanswered)?,
    };
    for hook in &state.toolbox.before {
        draft = run_hook(hook, draft).await?;
    }
    request.tool = draft.tool;
    request.arguments_json = json::write_object(&draft.arguments).map_err(unanswered)?;
    Ok(call.facts(&draft.facts))
}

/// Puts a pending approval to the runtime's own user, where the project allows that.
async fn confirm(
    state: &State,
    request: &AdmitRequest,
    decision: &Decision,
) -> Result<(), ToolError> {
    let (Some(ask), Decision::ApprovalRequired(asked)) = (&state.toolbox.confirm, decision) else {
        return Ok(());
    };
    if !asked.host_approval || request.dry_run {
        return Ok(());
    }
    let client = state.client.with_caller(request.caller.clone().unwrap_or_default());
    let approval =
        client.wait_approval(&asked.approval_id, Duration::ZERO).await.map_err(unanswered)?;
    if approval.state() != ApprovalState::Pending {
        return Ok(());
    }
    let approve = run_hook(ask, approval).await?;
    match client.confirm_approval(&asked.approval_id, approve, "").await {
        Ok(_) => Ok(()),
        // It was decided elsewhere meanwhile. That settles it, unless this user said no.
        Err(Error::Refused { code: Code::FailedPrecondition, .. }) if approve => Ok(()),
        Err(Error::Refused { code: Code::FailedPrecondition, .. }) => {
            Err(ToolError::of(ErrorType::Denied, "The user declined the call."))
        }
        Err(error) => Err(unanswered(error)),
    }
}

async fn execute(context: Context, handler: Option<Handler>) -> ToolResult {
    let Context { state, ready, cancel } = &context;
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
        let outcome = match attempt(&context, &handler, &mut lease).await {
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

async fn run_hook<In: Send + 'static, Out: Send + 'static>(
    hook: &Callback<In, Out>,
    input: In,
) -> Result<Out, ToolError> {
    let failed = |error| ToolError::of(ErrorType::HookError, format!("A hook failed: {error}"));
    Task::spawn(hook, input).join().await.map_err(failed)
}

/// User code in a task of its own, which turns a panic into an error and ends when it is dropped.
struct Task<T>(JoinHandle<Result<T, ToolError>>);

impl<T: Send + 'static> Task<T> {
    fn spawn<In: Send + 'static>(callback: &Callback<In, T>, input: In) -> Self {
        let callback = callback.clone();
        Self(tokio::spawn(async move { callback(input).await }))
    }

    async fn join(&mut self) -> Result<T, ToolError> {
        (&mut self.0).await.map_err(crashed)?
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn cancelled() -> ToolError {
    ToolError::of(ErrorType::Cancelled, "The call was cancelled.")
}

/// A client error before the tool has run.
fn unanswered(error: Error) -> ToolError {
    match error {
        Error::InvalidJson(_) => {
            ToolError::of(ErrorType::InvalidArguments, format!("The call is {error}"))
        }
        Error::Refused { code: Code::PermissionDenied, message, .. } => {
            ToolError::of(ErrorType::Denied, message)
        }
        Error::Refused { code: Code::ResourceExhausted | Code::Aborted, message, .. } => {
            ToolError::of(ErrorType::Busy, message)
        }
        _ => ToolError::of(ErrorType::Unavailable, format!("The tool has not run: {error}")),
    }
}
