//! One binary, since each costs a link. The cases that all clients share run from pytest.

mod admission;
mod approvals;
mod json;
#[cfg(feature = "rmcp")]
mod mcp;
mod programs;
mod relay;
mod support;
mod toolbox;
