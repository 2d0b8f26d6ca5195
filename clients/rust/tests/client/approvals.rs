use std::time::Duration;

use admitd::{ApprovalState, Call, Caller, Decision, Error, ErrorType, Reason, Toolbox};
use serde_json::{Value, json};

use crate::support::{PATIENCE, agent, asked, own_sidecar, ready, sidecar, soon};

fn pay(amount: u32) -> Call {
    Call::new("pay", &json!({ "amount": amount }))
}

#[tokio::test]
async fn a_wait_survives_a_restart_and_can_be_given_up() {
    let mut sidecar = own_sidecar().await;
    let client = agent(&sidecar);
    let id = asked(client.admit(pay(1)).await);
    let mut waiting = Box::pin(client.admit_and_wait(pay(1)));
    let (given_up, brief) = (client.admit_and_wait(pay(1)), Duration::from_millis(300));
    let both = async { tokio::join!(&mut waiting, given_up) };
    assert!(tokio::time::timeout(brief, both).await.is_err());
    let (decision, ()) = tokio::join!(soon(waiting), async {
        sidecar.restart().await.unwrap();
        sidecar.approve(&id, "user:owner").await.unwrap();
    });
    assert_eq!(ready(decision).approval_id, id);
}

#[tokio::test]
async fn a_rejection_carries_its_reason_and_a_dry_run_does_not_wait() {
    let sidecar = sidecar().await;
    let client = agent(&sidecar);
    asked(soon(client.admit_and_wait(pay(2).dry_run())).await);
    let id = asked(client.admit(pay(2)).await);
    let pending = client.wait_approval(&id, Duration::from_millis(20)).await.unwrap();
    assert_eq!(pending.state(), ApprovalState::Pending);
    let rejecting = async { sidecar.reject(&id, "user:owner", "as agreed").await.unwrap() };
    let (decision, ()) = tokio::join!(soon(client.admit_and_wait(pay(2))), rejecting);
    let Ok(Decision::Denied(denial)) = decision else { panic!("{decision:?}") };
    assert_eq!(denial.reason(), Reason::ApprovalRejected);
    assert!(denial.message.contains("as agreed"));
}

#[tokio::test]
async fn a_new_runtime_resumes_once_from_the_id() {
    let sidecar = sidecar().await;
    let client = || sidecar.client(Caller::new("hosted", "agent:coder")).with_timeout(PATIENCE);
    let (old, new) = (client(), client());
    let secret = Call::new("pay", &json!({"card": "4111"}));
    let plain = asked(old.admit(pay(3).facts(&json!({"order": 7}))).await);
    let masked = asked(old.admit(secret.clone()).await);
    for id in [&plain, &masked] {
        old.confirm_approval(id, true, "").await.unwrap();
    }
    let resumed = ready(new.resume(&plain).await);
    assert_eq!(resumed.arguments_json, r#"{"amount":3}"#);
    drop(new.hold(&resumed).await.unwrap());
    assert_eq!(new.resume(&plain).await, Err(Error::ApprovalOver(ApprovalState::Used)));
    assert!(new.resume(&masked).await.unwrap_err().to_string().contains("/card"));
    assert_eq!(ready(new.resume_with(&masked, secret).await).approval_id, masked);
}

#[tokio::test]
async fn the_toolbox_asks_its_own_user_only_where_the_project_allows() {
    let sidecar = sidecar().await;
    let toolbox = Toolbox::new()
        .handle("pay", |_: Value, _| async { Ok("paid") })
        .confirm(|approval| async move { Ok(approval.arguments_json == r#"{"amount":4}"#) })
        .approval_wait(Duration::ZERO);
    let hosted =
        toolbox.open(sidecar.client(Caller::new("hosted", "agent:coder")).with_timeout(PATIENCE));
    assert_eq!(hosted.run(pay(4)).await.text, "paid");
    assert_eq!(hosted.run(pay(5)).await.error_type, Some(ErrorType::Denied));

    let queued = toolbox.open(agent(&sidecar));
    let result = queued.run(pay(4)).await;
    let id = asked(Ok(result.decision.unwrap()));
    assert_eq!(result.error_type, Some(ErrorType::ApprovalRequired));
    assert!(result.text.contains(&id));
    sidecar.approve(&id, "user:owner").await.unwrap();
    assert_eq!(queued.run(pay(4)).await.text, "paid");
}

#[tokio::test]
async fn a_new_session_runs_an_approved_call_once() {
    let sidecar = sidecar().await;
    let toolbox = Toolbox::new()
        .handle("pay", |_: Value, context| async move { Ok(format!("try {}", context.attempt())) });
    let secret = Call::new("pay", &json!({"card": "4111"}));
    let id = asked(agent(&sidecar).admit(secret.clone()).await);
    assert!(sidecar.approve(&id, "agent:coder").await.is_err());
    sidecar.approve(&id, "user:owner").await.unwrap();
    let session = toolbox.open(agent(&sidecar));
    assert_eq!(session.resume(&id).await.error_type, Some(ErrorType::InvalidArguments));
    assert_eq!(session.resume_with(&id, secret.clone()).await.text, "try 1");
    assert_eq!(session.resume_with(&id, secret).await.error_type, Some(ErrorType::Denied));
}
