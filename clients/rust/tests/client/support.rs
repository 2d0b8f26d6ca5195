use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use admitd::testing::Sidecar;
use admitd::{Caller, Client, Decision, Ready};
use tokio::sync::Mutex;

pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn crate_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub async fn own_sidecar() -> Sidecar {
    Sidecar::start(crate_path("tests/client/registry")).await.unwrap()
}

/// Tests that overlap share a sidecar, which stops with the last of them.
pub async fn sidecar() -> Arc<Sidecar> {
    static SHARED: Mutex<Weak<Sidecar>> = Mutex::const_new(Weak::new());
    let mut shared = SHARED.lock().await;
    if let Some(running) = shared.upgrade() {
        return running;
    }
    let started = Arc::new(own_sidecar().await);
    *shared = Arc::downgrade(&started);
    started
}

pub fn agent(sidecar: &Sidecar) -> Client {
    sidecar.client(Caller::new("demo", "agent:coder")).with_timeout(PATIENCE)
}

pub fn ready(decision: admitd::Result<Decision>) -> Ready {
    match decision {
        Ok(Decision::Ready(ready)) => ready,
        other => panic!("not ready: {other:?}"),
    }
}

pub fn asked(decision: admitd::Result<Decision>) -> String {
    match decision {
        Ok(Decision::ApprovalRequired(asked)) => asked.approval_id,
        other => panic!("needs no approval: {other:?}"),
    }
}

pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.expect("it took too long")
}

/// A temporary folder.
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn new(name: &str) -> Self {
        let path = std::env::temp_dir().join(format!("admitd-{name}-{}", std::process::id()));
        std::fs::create_dir_all(&path).unwrap();
        Self(path.canonicalize().unwrap())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.0);
    }
}
