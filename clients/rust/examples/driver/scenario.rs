//! The operations that go through the toolbox.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use admitd::{
    Call, CancellationToken, Client, Context, ErrorType, Output, ToolError, Toolbox, canonicalize,
};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};
use tokio::time::sleep;

use crate::Reply;

#[derive(Default, Deserialize)]
pub struct Scenario {
    calls: Vec<Script>,
    close_after_ms: Option<u64>,
    #[serde(skip)]
    disposed: AtomicUsize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Script {
    tool: String,
    arguments: Map<String, Value>,
    attempts: Vec<Step>,
    set: Map<String, Value>,
    after_start_of: Option<usize>,
    cancel_after_ms: Option<u64>,
    #[serde(skip)]
    seen: Seen,
}

#[derive(Default)]
struct Seen {
    began: CancellationToken,
    /// Also set once the call has ended without a start, so that nothing waits for ever.
    started: CancellationToken,
    cancel: CancellationToken,
    runs: AtomicUsize,
    saw_cancel: AtomicBool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    sleep_ms: u64,
    text: String,
    repeat: Option<usize>,
    #[serde(deserialize_with = "present")]
    json: Option<Value>,
    echo: bool,
    error: Option<String>,
    dispose_fails: bool,
}

fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

pub async fn count(client: Client, file: &str, times: u32, leases: bool) -> Reply {
    let toolbox = Toolbox::new().handle("increment", |arguments, _| increment(arguments));
    let session = toolbox.open(client);
    let arguments = json!({ "path": file });
    for _ in 0..times {
        if leases {
            let result = session.call("increment", &arguments).await;
            result.error_type.map_or(Ok(()), |_| Err(result.text))?;
        } else {
            increment(arguments.clone()).await.map_err(|error| error.to_string())?;
        }
    }
    Ok(json!({ "done": times }))
}

async fn increment(arguments: Value) -> Result<String, ToolError> {
    let path = arguments["path"].as_str().unwrap_or_default();
    let text = std::fs::read_to_string(path)?;
    let next = if text.trim().is_empty() { 1 } else { text.trim().parse::<u64>()? + 1 };
    sleep(Duration::from_millis(1)).await;
    std::fs::write(path, next.to_string())?;
    Ok(next.to_string())
}

pub async fn play(client: Client, scenario: Scenario) -> Reply {
    let scenario = Arc::new(scenario);
    let session = Arc::new(toolbox(&scenario).open(client));
    let begin = |index: usize| {
        let (scenario, session) = (scenario.clone(), session.clone());
        tokio::spawn(async move {
            let Script { tool, arguments, after_start_of, seen, .. } = &scenario.calls[index];
            if let Some(other) = after_start_of {
                scenario.calls[*other].seen.started.cancelled().await;
            }
            let mut arguments = arguments.clone();
            arguments.entry("n").or_insert(index.into());
            seen.began.cancel();
            let result = session.run_cancellable(Call::new(tool, &arguments), &seen.cancel).await;
            seen.started.cancel();
            json!({
                "error_type": result.error_type.map_or("", ErrorType::as_str),
                "text": result.text,
                "truncated": result.truncated,
                "runs": seen.runs.load(SeqCst),
                "saw_cancel": seen.saw_cancel.load(SeqCst),
            })
        })
    };
    let tasks: Vec<_> = (0..scenario.calls.len()).map(begin).collect();
    // A scripted disposal may fail, so the outcome of closing is not the operation's.
    if let Some(wait) = scenario.close_after_ms {
        for script in &scenario.calls {
            script.seen.began.cancelled().await;
        }
        sleep(Duration::from_millis(wait)).await;
        _ = session.close().await;
    }
    let mut results = Vec::new();
    for task in tasks {
        results.push(task.await?);
    }
    _ = session.close().await;
    Ok(json!({ "results": results, "disposed": scenario.disposed.load(SeqCst) }))
}

fn toolbox(scenario: &Arc<Scenario>) -> Toolbox {
    let scripts = scenario.clone();
    let hooked = Toolbox::new().before(move |mut draft| {
        for (name, value) in &scripts.calls[index(&draft.arguments)].set {
            draft.arguments[name] = value.clone();
        }
        async { Ok(draft) }
    });
    scenario.calls.iter().fold(hooked, |toolbox, script| {
        let scenario = scenario.clone();
        toolbox.handle(&script.tool, move |arguments, context| {
            handle(scenario.clone(), arguments, context)
        })
    })
}

fn index(arguments: &Value) -> usize {
    usize::deserialize(&arguments["n"]).expect("each call has its index in `n`")
}

async fn handle(
    scenario: Arc<Scenario>,
    arguments: Value,
    context: Context,
) -> Result<Output, ToolError> {
    let Script { attempts, cancel_after_ms, seen, .. } = &scenario.calls[index(&arguments)];
    let (run, nothing) = (seen.runs.fetch_add(1, SeqCst), Step::default());
    let step = attempts.get(run).or(attempts.last()).unwrap_or(&nothing);
    let (counter, fails) = (scenario.clone(), step.dispose_fails);
    context.on_close(async move {
        counter.disposed.fetch_add(1, SeqCst);
        if fails { Err(ToolError::new("disposal failed")) } else { Ok(()) }
    });
    println!("{}", json!({ "event": "started", "call": index(&arguments) }));
    seen.started.cancel();
    if let (Some(wait), cancel) = (*cancel_after_ms, seen.cancel.clone()) {
        tokio::spawn(async move {
            sleep(Duration::from_millis(wait)).await;
            cancel.cancel();
        });
    }
    let pause = sleep(Duration::from_millis(step.sleep_ms));
    if context.cancellation().run_until_cancelled(pause).await.is_none() {
        seen.saw_cancel.store(true, SeqCst);
    }
    match (step.error.as_deref(), &step.json) {
        (Some("transient"), _) => Err(ToolError::transient("transient")),
        (Some(_), _) => std::panic::resume_unwind(Box::new("crash")),
        (None, Some(value)) => Ok(Output::default().with_json(value)?),
        (None, None) if step.echo => Ok(Output::text(canonicalize(&arguments)?)),
        (None, None) => Ok(Output::text(step.text.repeat(step.repeat.unwrap_or(1)))),
    }
}
