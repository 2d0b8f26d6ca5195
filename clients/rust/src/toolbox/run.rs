//! The life of one call: hooks, admission and approval, around its execution.

use std::sync::Arc;
use std::time::Duration;

use super::execute::execute;
use super::session::State;
use super::task::Task;
use super::{Callback, Context, Draft, Handler};
use crate::client::connection::after;
use crate::wire::AdmitRequest;
use crate::{
    ApprovalState, Call, CancellationToken, Code, Decision, Details, Error, ErrorType, Ready,
    Reason, ToolError, ToolResult, json,
};

/// Where a call comes from.
pub enum Start {
    Call(Call),
    /// An approval's id, and its call if that has to be given again.
    Resume(String, Option<Call>),
}

/// `handler` stands in for the toolbox's own handlers.
pub async fn call(
    state: Arc<State>,
    start: Start,
    cancel: CancellationToken,
    handler: Option<Handler>,
) -> ToolResult {
    let mut decision = None;
    let admitted = cancel.run_until_cancelled(admit(&state, start, &mut decision)).await;
    let mut result = match admitted.unwrap_or_else(|| Err(cancelled())) {
        Ok(ready) => {
            let handler = handler.or_else(|| state.toolbox.find(&ready.tool, &ready.version));
            execute(
                Context { state: state.clone(), ready: Arc::new(ready), cancel, attempt: 0 },
                handler,
            )
            .await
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
    start: Start,
    latest: &mut Option<Decision>,
) -> Result<Ready, ToolError> {
    let client = &state.client;
    let call = match start {
        Start::Call(call) => call,
        Start::Resume(id, call) => {
            let resumed = match call {
                Some(call) => client.resume_with(&id, call).await,
                None => client.resume(&id).await,
            };
            return runnable(latest.insert(resumed.map_err(unanswered)?));
        }
    };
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
    runnable(decision)
}

fn runnable(decision: &Decision) -> Result<Ready, ToolError> {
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
        tool: real_name(state, request).await?,
        arguments: json::parse_object(&request.arguments_json).map_err(unanswered)?,
        facts: json::parse_object(&request.facts_json).map_err(unanswered)?,
    };
    for hook in &state.toolbox.before {
        draft = run_hook(hook, draft).await?;
    }
    request.arguments_json = json::write_object(&draft.arguments).map_err(unanswered)?;
    Ok(call.facts(&draft.facts))
}

/// Looks behind an alias or an exported name, so that neither escapes a hook.
async fn real_name(state: &State, request: &AdmitRequest) -> Result<String, ToolError> {
    let AdmitRequest { tool, version, caller, .. } = request;
    if state.toolbox.find(tool, version).is_some() {
        return Ok(tool.clone());
    }
    let client = caller
        .clone()
        .map_or_else(|| state.client.clone(), |caller| state.client.with_caller(caller));
    match client.resolve_with(tool, Some(version), Some(request.format())).await {
        Ok(resolved) => Ok(resolved.tool.name),
        // Admit will deny it, and record that.
        Err(Error::Refused { reason: Some(_), .. }) => Ok(tool.clone()),
        Err(error) => Err(unanswered(error)),
    }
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

async fn run_hook<In: Send + 'static, Out: Send + 'static>(
    hook: &Callback<In, Out>,
    input: In,
) -> Result<Out, ToolError> {
    let failed = |error| ToolError::of(ErrorType::HookError, format!("A hook failed: {error}"));
    Task::spawn(hook, input).join().await.map_err(failed)
}

pub fn cancelled() -> ToolError {
    ToolError::of(ErrorType::Cancelled, "The call was cancelled.")
}

/// A client error before the tool has run.
pub fn unanswered(error: Error) -> ToolError {
    match error {
        Error::InvalidJson(_) => {
            ToolError::of(ErrorType::InvalidArguments, format!("The call is {error}"))
        }
        Error::Refused { code: Code::PermissionDenied | Code::NotFound, message, .. } => {
            ToolError::of(ErrorType::Denied, message)
        }
        Error::Refused { code: Code::ResourceExhausted | Code::Aborted, message, .. } => {
            ToolError::of(ErrorType::Busy, message)
        }
        Error::ApprovalOver(_) => ToolError::of(ErrorType::Denied, error.to_string()),
        Error::Usage(cause) => ToolError::of(ErrorType::InvalidArguments, cause),
        _ => ToolError::of(ErrorType::Unavailable, format!("The tool has not run: {error}")),
    }
}
