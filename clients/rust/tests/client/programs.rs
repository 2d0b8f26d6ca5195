use std::process::Command;

use admitd::testing::Sidecar;

use crate::support::{crate_path, sidecar};

/// Runs an example, which `cargo test` builds beside this binary, and returns its lines.
fn run(name: &str, sidecar: &Sidecar, arguments: &[&str]) -> Vec<String> {
    let program =
        std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples").join(name);
    let mut command = Command::new(program);
    command.args(arguments).env("ADMITD_SOCKET", sidecar.socket()).current_dir(crate_path(""));
    let output = command.output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
}

#[tokio::test]
async fn the_example_agent_runs_on_its_own_export() {
    let sidecar = Sidecar::start(crate_path("examples/agent/registry")).await.unwrap();
    let read = |path| std::fs::read_to_string(crate_path(path)).unwrap();
    let committed = read("examples/agent/registry/tools.json");
    assert_eq!(run("agent", &sidecar, &["export"]), committed.lines().collect::<Vec<_>>());
    let lines = run("agent", &sidecar, &[]);
    assert_eq!(lines[0], format!("{} words", read("README.md").split_whitespace().count()));
    assert!(lines[1].contains("Files with secrets may not be read."));
}

#[tokio::test]
async fn the_demo_prints_each_outcome() {
    let arguments = ["demo", "agent:coder", "say", "", "pay", "{}", "wipe", "{}"];
    let lines = run("demo", &*sidecar().await, &arguments);
    let empty = "sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a";
    assert!(lines[0].starts_with(&format!("READY say {empty} sha256:")));
    assert!(lines[1].starts_with(&format!("APPROVAL_REQUIRED pay {empty} sha256:")));
    assert_eq!(lines[2], "DENIED wipe PERMISSION_MISSING");
}

#[tokio::test]
async fn a_sidecar_that_cannot_start_says_why() {
    let error = Sidecar::start(crate_path("no-such-registry")).await.unwrap_err();
    assert!(error.to_string().contains("no-such-registry"), "{error}");
}
