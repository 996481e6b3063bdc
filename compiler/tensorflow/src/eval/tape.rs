//! Notes the nodes whose gradient is not that of their HLO, while a function is differentiated.

use super::node::Node;
use crate::item::Item;
use firnc_base::Result;
use firnc_hlo::{Op, Tensor, Value};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

/// Given a node, its outputs and their gradients, gives the gradients of its first inputs.
pub(crate) type Rule =
    for<'a> fn(&Node<'a>, &[Tensor<'a>], &[Tensor<'a>]) -> Result<Vec<Tensor<'a>>>;

type Rules = fn(&Node) -> Result<Option<Rule>>;

#[derive(Default)]
pub(crate) struct Tape<'a> {
    /// Nothing, unless it is recording.
    rules: Cell<Option<Rules>>,
    /// By each of their outputs.
    nodes: RefCell<BTreeMap<Value, Recorded<'a>>>,
}

/// Bounded arrays are there as their padded ones.
#[derive(Clone)]
pub(crate) struct Recorded<'a> {
    pub(crate) node: Node<'a>,
    pub(crate) rule: Rule,
    pub(crate) outputs: Vec<Tensor<'a>>,
}

impl<'a> Tape<'a> {
    /// Records the nodes that `run` translates, if they have a rule.
    pub(crate) fn recording<T>(&self, rules: Rules, run: impl FnOnce() -> T) -> T {
        let outer = self.rules.replace(Some(rules));
        let result = run();
        self.rules.set(outer);
        result
    }

    pub(super) fn is_recording(&self) -> bool {
        self.rules.get().is_some()
    }

    /// Sees every node that is translated, and gives the outputs to go on with.
    pub(super) fn record(&self, node: &Node<'a>, outputs: Vec<Item<'a>>) -> Result<Vec<Item<'a>>> {
        let Some(rule) = self.rules.get().map_or(Ok(None), |rules| rules(node))? else {
            return Ok(outputs);
        };
        let outputs = outputs.iter().map(|output| Ok(output.bounded()?.map(distinct)));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let items = node.items.iter().map(|item| Ok(item.bounded()?.padded.into()));
        let node = Node { items: items.collect::<Result<_>>()?, ..node.clone() };
        let recorded = Recorded { node, rule, outputs: outputs.iter().map(|y| y.padded).collect() };
        for output in &recorded.outputs {
            self.nodes.borrow_mut().insert(output.id()?, recorded.clone());
        }
        Ok(outputs.into_iter().map(Item::from).collect())
    }

    /// The recorded node that gave `output`, if there is one.
    pub(crate) fn maker(&self, output: Tensor) -> Result<Option<Recorded<'a>>> {
        Ok(self.nodes.borrow().get(&output.id()?).cloned())
    }
}

/// The same value from an instruction of its own.
pub(crate) fn distinct(x: Tensor) -> Tensor {
    x.tracer().apply(Op::Reshape { dims: x.dims() }, &[x])
}
