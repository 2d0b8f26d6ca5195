//! Admits calls at `ADMITD_SOCKET`, and prints each outcome with the digests worked out here.

use std::error::Error;
use std::process::ExitCode;

use admitd::{Action, Call, Caller, Client, Decision};

const USAGE: &str = "usage: demo [--wait] PROJECT SUBJECT [TOOL ARGUMENTS_JSON]...";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    if let Err(error) = run().await {
        eprintln!("demo: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn run() -> Result<(), Box<dyn Error>> {
    let words: Result<Vec<_>, _> =
        std::env::args_os().skip(1).map(|word| word.into_string()).collect();
    let words = words.map_err(|_| "an argument is not UTF-8")?;
    let wait = words.first().is_some_and(|word| word == "--wait");
    let ([[project, subject], calls @ ..], []) = words[usize::from(wait)..].as_chunks() else {
        return Err(USAGE.into());
    };
    let client = Client::new(Caller::new(project, subject))?;
    for [tool, arguments] in calls {
        let call = Call::raw(tool, arguments);
        let decision =
            if wait { client.admit_and_wait(call).await? } else { client.admit(call).await? };
        let details = decision.details();
        let outcome = match decision {
            Decision::Ready(_) => "READY",
            Decision::ApprovalRequired(_) => "APPROVAL_REQUIRED",
            _ => {
                let reason = details.reason().as_str_name().trim_start_matches("REASON_");
                println!("DENIED {tool} {reason}");
                continue;
            }
        };
        let action =
            Action::new(client.caller(), &client.resolve(tool).await?.tool, arguments, "")?;
        println!("{outcome} {tool} {} {}", action.input, action.digest());
        if action.input != details.input_digest || action.digest() != details.action_digest {
            return Err(format!("the digests of {tool} differ from the sidecar's").into());
        }
    }
    Ok(())
}
