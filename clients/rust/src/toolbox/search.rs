//! Search as a tool for the model.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Effect, Spec, Toolbox};
use crate::{Format, ToolError};

/// Find more tools by what they do. Returns their definitions, best first; call one by its name.
#[derive(Deserialize, JsonSchema)]
struct Search {
    /// What the tool should do, or its name.
    #[schemars(length(max = 4096))]
    query: String,
    /// How many tools to return. The default is 5.
    #[schemars(range(min = 1, max = 100))]
    limit: Option<u32>,
}

impl Toolbox {
    /// Adds `search_tools`, with which the model finds the tools that its caller may use. It is
    /// exported, signed and admitted like any other tool.
    pub fn add_search(self) -> Self {
        let spec = Spec::new("search_tools", Effect::Read);
        self.tool(spec.set("concurrency_safe", true).set("retry_safe", true), search)
    }
}

async fn search(Search { query, limit }: Search, context: Context) -> Result<String, ToolError> {
    let format = context.state.toolbox.format.unwrap_or(Format::Mcp);
    let matches =
        context.state.client.search_tools(&query, limit.unwrap_or(5), Some(format)).await?;
    let tools: Vec<_> = matches.into_iter().map(|found| found.tool.exported_json).collect();
    Ok(format!("[{}]", tools.join(",")))
}
