//! What a model takes and gives, as its callers see it.

use crate::Shape;

/// One port for each parameter and each result of the entry computation, in their order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    pub arguments: Vec<Port>,
    pub results: Vec<Port>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    /// A C identifier, from which the header makes named accessors.
    pub name: Option<String>,
    /// The tensor or variable in the user's model, as the model spells it. It can be any text.
    pub source: String,
    pub shape: Shape,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A feed or a fetch.
    Tensor,
    /// A fetch whose size depends on the data. Its shape is the bound, and zeros fill the rest.
    Padded,
    /// An argument that lasts from run to run. Variables follow the feeds.
    Variable { readonly: bool },
    /// The last argument of a model with stateful random operations: `u64[2]`, a seed and a
    /// counter. Any value is a valid state.
    RandomState,
    /// A result that is the next value of an argument. Updates follow the fetches.
    Update { argument: usize },
}
