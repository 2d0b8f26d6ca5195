use std::sync::{Arc, Mutex};
use std::time::Duration;

use admitd::testing::Sidecar;
use admitd::{
    Call, Caller, CancellationToken, Context, Effect, ErrorType, Format, Json, Mismatch, Output,
    Spec, ToolError, Toolbox,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{Folder, agent, crate_path, own_sidecar, sidecar, soon};

async fn echo(arguments: Value, _: Context) -> Result<Json<Value>, ToolError> {
    Ok(Json(arguments))
}

#[tokio::test]
async fn what_may_not_run_comes_back_as_a_result() {
    let sidecar = sidecar().await;
    let toolbox = Toolbox::new().handle("echo", echo).before(|mut draft| async move {
        assert!(draft.arguments["panic"].is_null(), "in the hook");
        if draft.arguments["block"] == true {
            draft.facts["blocked"] = true.into();
        }
        Ok(draft)
    });
    let session = toolbox.open(agent(&sidecar));
    for (call, error_type, text) in [
        (Call::raw("echo", r#"{"block": true}"#), ErrorType::Denied, "No secrets."),
        (Call::raw("echo", r#"{"panic": true}"#), ErrorType::HookError, "in the hook"),
        (Call::raw("echo", r#"{"a": 1, "a": 2}"#), ErrorType::InvalidArguments, "twice"),
        (Call::new("echo", &[f64::NAN]), ErrorType::InvalidArguments, "NaN"),
        (Call::new("echo", &()).dry_run(), ErrorType::Denied, "dry run"),
        (Call::new("edit", &()), ErrorType::NoHandler, "edit"),
    ] {
        let result = session.run(call).await;
        assert_eq!((result.error_type, result.attempts), (Some(error_type), 0), "{result:?}");
        assert!(result.text.contains(text), "{result:?}");
    }
    session.close().await.unwrap();
    assert_eq!(session.call("echo", &()).await.error_type, Some(ErrorType::Cancelled));
}

#[tokio::test]
async fn an_after_hook_changes_the_result_or_withholds_it() {
    let sidecar = sidecar().await;
    let toolbox = Toolbox::new().handle("echo", echo).after(|mut result| async move {
        result.text = result.text.to_uppercase();
        if result.text.contains("CANARY") {
            Err(ToolError::new("cannot redact"))
        } else {
            Ok(result)
        }
    });
    let session = toolbox.open(agent(&sidecar));
    assert_eq!(session.call("say", &json!({"a": 1})).await.text, r#"{"A":1}"#);
    let withheld = session.call("say", &json!({"a": "canary"})).await;
    assert_eq!((&*withheld.text, withheld.attempts), ("A hook failed: cannot redact", 1));
}

#[tokio::test]
async fn output_beyond_a_message_keeps_its_ends_and_its_size() {
    let sidecar = sidecar().await;
    let text = || format!("head{}tail", "€".repeat(6_000_000));
    let toolbox = Toolbox::new().handle("echo", move |_: Value, _| async move {
        Ok(Output::text(text()).with_metadata("k", "v"))
    });
    let result = toolbox.open(agent(&sidecar)).call("echo", &()).await;
    assert!(result.truncated && result.text.starts_with("head€") && result.text.ends_with("€tail"));
    assert_eq!((result.original_bytes, &*result.metadata["k"]), (18_000_008, "v"));
}

#[tokio::test]
async fn a_nested_call_passes_its_parents_lock() {
    let sidecar = sidecar().await;
    let toolbox = Toolbox::new().handle("edit", |arguments: Value, context| async move {
        if arguments["inner"] == true {
            return Ok("inner".to_owned());
        }
        let inner = context.call("edit", &json!({"key": "nested", "inner": true})).await;
        Ok(format!("outer {}", inner.text))
    });
    let session = toolbox.open(agent(&sidecar));
    assert_eq!(soon(session.call("edit", &json!({"key": "nested"}))).await.text, "outer inner");
}

#[tokio::test]
async fn a_dropped_call_keeps_its_lease_until_a_stubborn_handler_is_gone() {
    let sidecar = sidecar().await;
    let (started, gone) = (CancellationToken::new(), CancellationToken::new());
    let has_started = started.clone();
    let toolbox = Toolbox::new().handle("edit", move |_: Value, _| {
        let (started, gone) = (started.clone(), gone.clone());
        async move {
            if !started.is_cancelled() {
                let _gone = gone.clone().drop_guard();
                started.cancel();
                std::future::pending::<()>().await;
            }
            Ok(format!("first is gone: {}", gone.is_cancelled()))
        }
    });
    let (session, arguments) = (toolbox.open(agent(&sidecar)), json!({"key": "dropped"}));
    assert!(has_started.run_until_cancelled(session.call("edit", &arguments)).await.is_none());
    assert_eq!(soon(session.call("edit", &arguments)).await.text, "first is gone: true");
}

#[tokio::test]
async fn a_child_inherits_labels_and_is_closed_with_a_dropped_parent() {
    let sidecar = sidecar().await;
    let (disposed, mut disposals) = tokio::sync::mpsc::unbounded_channel();
    let toolbox = Toolbox::new().handle("browse", echo).handle("doc.get", echo).handle(
        "echo",
        move |_: Value, context| {
            let disposed = disposed.clone();
            context.on_close(async move { Ok(disposed.send("disposed")?) });
            context.on_close(async { panic!("the newest fails first") });
            async { Ok("") }
        },
    );
    let parent = toolbox.open(agent(&sidecar));
    assert_eq!(parent.call("doc.get", &()).await.error_type, None);
    assert_eq!(parent.call("browse", &()).await.error_type, None);
    let child = parent.child(Caller::new("demo", "agent:researcher"));
    assert_eq!(child.call("doc.get", &()).await.decision.unwrap().details().rule_id, "tainted");
    assert_eq!(child.call("echo", &()).await.error_type, None);
    drop(parent);
    assert_eq!(soon(disposals.recv()).await, Some("disposed"));
    child.close().await.unwrap();
    assert!(disposals.is_empty());
    let closed = child.client().admit(Call::new("echo", &())).await.unwrap();
    assert_eq!(closed.details().reason(), admitd::Reason::SessionClosed);
}

#[tokio::test]
async fn without_the_sidecar_the_text_says_whether_the_tool_ran() {
    let sidecar = own_sidecar().await;
    let client = sidecar.client(Caller::new("demo", "agent:coder"));
    let sidecar = Arc::new(Mutex::new(sidecar));
    let toolbox = Toolbox::new().handle("echo", move |_: Value, _| {
        sidecar.lock().unwrap().kill();
        async { Ok("unchecked") }
    });
    let ran = toolbox.open(client.clone()).call("echo", &()).await;
    assert_eq!((ran.error_type, ran.attempts), (Some(ErrorType::Unavailable), 1));
    assert!(ran.text.starts_with("The tool ran") && !ran.text.contains("unchecked"));
    let refused =
        toolbox.open(client.with_timeout(Duration::from_millis(100))).call("echo", &()).await;
    assert_eq!((refused.error_type, refused.attempts), (Some(ErrorType::Unavailable), 0));
    assert!(refused.text.starts_with("The tool has not run"));
}

/// Add up a tree.
#[derive(Deserialize, JsonSchema)]
struct Tree {
    value: i64,
    #[serde(default)]
    children: Vec<Tree>,
    #[schemars(range(max = u64::MAX))]
    bonus: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Sum {
    sum: i64,
}

fn sum(tree: &Tree) -> i64 {
    tree.value + tree.bonus.unwrap_or(0) as i64 + tree.children.iter().map(sum).sum::<i64>()
}

#[tokio::test]
async fn exported_handlers_build_run_and_are_checked_for_drift() {
    let add = || Spec::new("tree.add", Effect::Read);
    let toolbox = Toolbox::new()
        .tool(add(), |tree: Tree, _| async move { Ok(Json(Sum { sum: sum(&tree) })) })
        .tool(Spec::new("now", Effect::Read), |(): (), _| async { Ok("noon") })
        .format(Format::Openai)
        .add_search();
    let folder = Folder::new("export");
    std::fs::write(folder.0.join("tools.json"), toolbox.export()).unwrap();
    let sidecar =
        Sidecar::start_with([&crate_path("tests/client/registry"), &folder.0]).await.unwrap();
    let session = toolbox.open(agent(&sidecar));
    assert_eq!(session.check().await.unwrap(), []);
    assert_eq!(session.call("now", &()).await.text, "noon");

    let found = session.call("search_tools", &json!({"query": "add up a tree"})).await.text;
    let function = &serde_json::from_str::<Value>(&found).unwrap()[0]["function"];
    assert_eq!(function["description"], "Add up a tree.");
    let name = function["name"].as_str().unwrap();
    assert_ne!(name, "tree.add");
    let tree = r#"{"value": 1e3, "bonus": null, "children": [{"value": 2.0, "bonus": 3}]}"#;
    assert_eq!(session.run(Call::raw(name, tree)).await.text, r#"{"sum":1005}"#);
    assert_eq!(
        session.run(Call::raw(name, r#"{"value": 1, "x": 1}"#)).await.error_type,
        Some(ErrorType::Denied)
    );

    let drifted =
        toolbox.tool(add(), echo).handle("gone", echo).handle("say", echo).handle("wipe", echo);
    let found = drifted.open(agent(&sidecar)).check().await.unwrap();
    assert_eq!(
        found.iter().map(Mismatch::to_string).collect::<Vec<_>>(),
        [
            "gone: the snapshot does not list it",
            "say: the snapshot does not list it",
            "tree.add: its input_schema is not the signed one",
            "tree.add: its output_schema is not the signed one",
        ]
    );
}
