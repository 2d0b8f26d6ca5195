//! The messages of `admission.proto`. `make generate` writes them.

#[allow(missing_docs)]
mod generated {
    include!("admitd.v1.rs");
}

pub use generated::*;

/// The size limit of a message, in both directions.
pub const MESSAGE_BYTES: usize = 16 << 20;

impl Caller {
    /// A caller with no filters. The other fields are public.
    pub fn new(project: impl Into<String>, subject: impl Into<String>) -> Self {
        Self { project: project.into(), subject: subject.into(), ..Self::default() }
    }
}
