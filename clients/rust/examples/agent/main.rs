//! `agent export` prints the registry entry of its tool. `agent` runs two calls that a model made.

use admitd::{Call, Caller, Client, Effect, Spec, Toolbox};

/// Count the words in a text file.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct CountWords {
    path: String,
}

#[tokio::main]
async fn main() -> admitd::Result<()> {
    let spec = Spec::new("count_words", Effect::Read).set("paths", ["path"]);
    let toolbox = Toolbox::new().tool(spec, |CountWords { path }, _| async move {
        Ok(format!("{} words", std::fs::read_to_string(path)?.split_whitespace().count()))
    });
    if std::env::args().nth(1).as_deref() == Some("export") {
        print!("{}", toolbox.export());
        return Ok(());
    }
    let mut caller = Caller::new("notes", "agent:writer");
    caller.cwd = std::env::current_dir().unwrap_or_default().display().to_string();
    let session = toolbox.open(Client::new(caller)?);
    for mismatch in session.check().await? {
        eprintln!("warning: {mismatch}");
    }
    for arguments in [r#"{"path": "README.md"}"#, r#"{"path": ".env"}"#] {
        println!("{}", session.run(Call::raw("count_words", arguments)).await.text);
    }
    session.close().await
}
