use tokio::task::{JoinError, JoinHandle};

use super::Callback;
use crate::ToolError;

/// User code in a task of its own, which turns a panic into an error and ends when it is dropped.
pub struct Task<T>(JoinHandle<Result<T, ToolError>>);

impl<T: Send + 'static> Task<T> {
    pub fn spawn<In: Send + 'static>(callback: &Callback<In, T>, input: In) -> Self {
        let callback = callback.clone();
        Self(tokio::spawn(async move { callback(input).await }))
    }

    pub async fn join(&mut self) -> Result<T, ToolError> {
        (&mut self.0).await.map_err(crashed)?
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub fn crashed(error: JoinError) -> ToolError {
    let panic = error.try_into_panic().ok();
    let message = panic.as_ref().and_then(|panic| {
        panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or_else(|| panic.downcast_ref::<&str>().copied())
    });
    ToolError::new(format!("Panicked: {}", message.unwrap_or("no message")))
}
