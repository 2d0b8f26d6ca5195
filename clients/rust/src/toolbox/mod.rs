//! Handlers and hooks, which a session takes through the whole life of a call.

mod context;
mod execute;
mod registry;
mod run;
mod search;
mod session;
mod task;

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::context::Context;
pub use self::registry::{Effect, Mismatch, Spec};
pub use self::session::Session;
use crate::{Approval, Client, Format, IntoOutput, Output, ToolError, ToolResult};

pub(crate) type Pending<T> = Pin<Box<dyn Future<Output = Result<T, ToolError>> + Send>>;
type Callback<In, Out> = Arc<dyn Fn(In) -> Pending<Out> + Send + Sync>;
pub(crate) type Handler = Callback<(Value, Context), Output>;

/// A call before admission, for a hook to change.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Draft {
    /// The real name, even if the model used an alias. Changing it has no effect.
    pub tool: String,
    /// The arguments, not yet validated.
    pub arguments: Value,
    /// The facts.
    pub facts: Value,
}

#[derive(Clone)]
struct Entry {
    /// The registry entry of a typed handler.
    definition: Option<Value>,
    handler: Handler,
}

/// Handlers, hooks and options. One toolbox serves any number of sessions.
#[derive(Clone, Default)]
#[must_use]
pub struct Toolbox {
    /// By name and version. An empty version stands for all.
    entries: BTreeMap<(String, String), Entry>,
    before: Vec<Callback<Draft, Draft>>,
    after: Vec<Callback<ToolResult, ToolResult>>,
    confirm: Option<Callback<Approval, bool>>,
    pub(crate) approval_wait: Option<Duration>,
    pub(crate) format: Option<Format>,
}

impl Toolbox {
    /// An empty toolbox.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tool whose schemas come from the handler's types. It replaces one with the same name
    /// and version.
    pub fn tool<A, O, F>(
        mut self,
        spec: Spec,
        handler: impl Fn(A, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        O: IntoOutput,
        F: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        let key = (spec.name.clone(), spec.version.clone());
        let definition = Some(spec.definition(schemars::schema_for!(A), O::schema()));
        self.entries.insert(key, Entry { definition, handler: erase(handler) });
        self
    }

    /// Adds the handler for all versions of a tool that is defined in registry files.
    pub fn handle<A, O, F>(
        mut self,
        name: &str,
        handler: impl Fn(A, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        O: IntoOutput,
        F: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        let entry = Entry { definition: None, handler: erase(handler) };
        self.entries.insert((name.to_owned(), String::new()), entry);
        self
    }

    /// Adds a hook that runs before admission. The call is admitted as the hook returns it.
    pub fn before<F>(mut self, hook: impl Fn(Draft) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Draft, ToolError>> + Send + 'static,
    {
        self.before.push(callback(hook));
        self
    }

    /// Adds a hook that sees every result, and may change it. If it fails, the output is withheld.
    pub fn after<F>(mut self, hook: impl Fn(ToolResult) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<ToolResult, ToolError>> + Send + 'static,
    {
        self.after.push(callback(hook));
        self
    }

    /// Asks the runtime's own user for approval, in projects with `host_approval: true`. The call
    /// waits for the answer, whatever [`approval_wait`](Self::approval_wait) says.
    pub fn confirm<F>(mut self, ask: impl Fn(Approval) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<bool, ToolError>> + Send + 'static,
    {
        self.confirm = Some(callback(ask));
        self
    }

    /// How long a call waits in the approval queue. Zero means not at all; the default is until the
    /// approval expires.
    pub fn approval_wait(self, limit: Duration) -> Self {
        Self { approval_wait: Some(limit), ..self }
    }

    /// The format in which the model sees the tools.
    pub fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Runs calls in the client's session, and closes that session when it is closed or dropped.
    /// [`Client::new_session`] gives a client for another one.
    pub fn open(&self, client: Client) -> Session {
        Session::new(Arc::new(self.clone()), client, Default::default())
    }

    fn find(&self, name: &str, version: &str) -> Option<Handler> {
        let entry = |version: &str| self.entries.get(&(name.to_owned(), version.to_owned()));
        entry(version).or_else(|| entry("")).map(|entry| entry.handler.clone())
    }
}

impl std::fmt::Debug for Toolbox {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Toolbox").field("tools", &self.entries.keys()).finish_non_exhaustive()
    }
}

fn callback<In, Out, F>(function: impl Fn(In) -> F + Send + Sync + 'static) -> Callback<In, Out>
where
    F: Future<Output = Result<Out, ToolError>> + Send + 'static,
{
    Arc::new(move |input| Box::pin(function(input)))
}

fn erase<A, O, F>(handler: impl Fn(A, Context) -> F + Send + Sync + 'static) -> Handler
where
    A: DeserializeOwned,
    O: IntoOutput,
    F: Future<Output = Result<O, ToolError>> + Send + 'static,
{
    callback(move |(arguments, context)| {
        let started = typed(arguments).map(|arguments| handler(arguments, context));
        async move { started?.await?.into_output() }
    })
}

fn typed<A: DeserializeOwned>(arguments: Value) -> Result<A, ToolError> {
    // `()` and unit structs stand for no arguments, but serde reads them only from null.
    let unit =
        |error| if arguments == json!({}) { A::deserialize(Value::Null) } else { Err(error) };
    // serde's own message would quote the value, which may be a secret.
    let unfit = |_| ToolError::new("The arguments do not fit the type that the handler takes.");
    A::deserialize(&arguments).or_else(unit).map_err(unfit)
}
