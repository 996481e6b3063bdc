//! Finds the bias of a layer, for passes that take it along when they move or merge products.

use crate::inspect::{Inspect, Known};
use firnc_base::BinaryOp::Add;
use firnc_hlo::{Computation, Inst, Users, Value};

/// The addition of a constant to a product, and to nothing else that is needed.
#[derive(Clone)]
pub(crate) struct Bias {
    pub add: Inst,
    pub known: Known,
}

impl Bias {
    /// The bias that is all that reads `value`, if it varies only from dimension `first` on.
    pub(crate) fn of(old: &Computation, users: &Users, value: Value, first: usize) -> Option<Self> {
        let add = users.sole(value)?;
        let (_, constant) = old.as_binary_of(add.value(0), Add)?;
        let known = old.known(constant)?;
        known.varying.iter().all(|&dim| dim >= first).then_some(Self { add, known })
    }
}
