//! Runs a graph on symbolic values. Functions are inlined as they are called, and a branch whose
//! condition is known at compile time is the only one that is looked at.

mod branches;
mod dataflow;
mod loops;
mod node;
mod resources;
mod tape;

pub(crate) use loops::LoopParts;
pub(crate) use node::{MAX_CONSTANT_ELEMENTS, Node, axis};
pub(crate) use tape::{Recorded, Rule, Tape, distinct};

use crate::attr::Attrs;
use crate::graph::Graph;
use crate::item::Item;
use crate::plan::Plan;
use crate::survey::Library;
use firnc_base::{Context, Error, Result, Shape, bail, ensure, error};
use firnc_hlo::{CustomCall, CustomCallApi, MAX_NESTING, Op, Tensor, Tracer};
use firnc_proto::{GraphDef, NodeDef, TensorProto};
use resources::Resources;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// The most nodes and instructions in all, counting each call and each unrolled iteration.
const MAX_WORK: usize = 2_000_000;

/// Nodes that become a custom call on their inputs, in place of whatever they were.
#[derive(Clone, Debug)]
pub struct CustomOp {
    /// An op type or a node's name, unless the graph has a custom call of this target already. It
    /// is also the new call's target.
    pub name: String,
    /// None if the user has not declared them.
    pub results: Vec<Shape>,
}

/// An op's function, which records its HLO.
pub(crate) type Translate = for<'a> fn(&Node<'a>) -> Result<Vec<Item<'a>>>;

/// What the ops mean. They call back into the evaluator, which knows them only through this.
pub(crate) trait Ops {
    /// The function of an op.
    fn own(&self, op: &str) -> Option<Translate>;

    /// Another way to translate a node whose op's own function failed with `error`.
    fn retry<'a>(&self, node: &Node<'a>, error: Error) -> Result<Vec<Item<'a>>>;
}

pub(crate) struct Importer<'a> {
    pub(crate) ops: &'a dyn Ops,
    pub(crate) tracer: &'a Tracer,
    pub(crate) library: Library<'a>,
    custom_ops: &'a [CustomOp],
    plans: RefCell<FxHashMap<&'a str, Rc<Plan<'a>>>>,
    /// So that weights are decoded once, however often their node runs.
    pub(crate) constants: RefCell<FxHashMap<*const TensorProto, Tensor<'a>>>,
    pub(crate) tape: Tape<'a>,
    /// Whether a `Merge` has become a select.
    pub(crate) merges_at_run_time: Cell<bool>,
    resources: RefCell<Resources<'a>>,
    depth: Cell<usize>,
    open_branches: Cell<usize>,
    steps_run: Cell<usize>,
    met_unsupported_op: Cell<bool>,
}

/// The call that a function's body runs in.
#[derive(Default)]
pub(crate) struct Scope<'a> {
    /// What goes before the nodes' names.
    prefix: String,
    attrs: Option<Rc<Attrs<'a>>>,
}

impl<'a> Scope<'a> {
    pub(crate) fn of_call(node: &Node, attrs: Attrs<'a>) -> Self {
        Self { prefix: format!("{}/", node.path), attrs: Some(attrs.into()) }
    }
}

impl<'a> Importer<'a> {
    pub(crate) fn new(
        ops: &'a dyn Ops,
        tracer: &'a Tracer,
        graph: &'a GraphDef,
        custom_ops: &'a [CustomOp],
    ) -> Self {
        Self {
            ops,
            tracer,
            library: Library::new(graph),
            custom_ops,
            plans: RefCell::default(),
            constants: RefCell::default(),
            tape: Tape::default(),
            merges_at_run_time: Cell::default(),
            resources: RefCell::default(),
            depth: Cell::default(),
            open_branches: Cell::default(),
            steps_run: Cell::default(),
            met_unsupported_op: Cell::default(),
        }
    }

    pub(crate) fn call(
        &'a self,
        name: &'a str,
        arguments: Vec<Item<'a>>,
        scope: &Scope<'a>,
    ) -> Result<Vec<Item<'a>>> {
        let function = self.library.function(name)?;
        let expected = function.signature.as_ref().map_or(0, |signature| signature.input_arg.len());
        let given = arguments.len();
        ensure!(given == expected, "function `{name}` takes {expected} arguments, not {given}");
        if !self.plans.borrow().contains_key(name) {
            let plan = Graph::of_function(function).and_then(Plan::new);
            self.plans.borrow_mut().insert(name, plan.at(|| format!("function `{name}`"))?.into());
        }
        let plan = Rc::clone(&self.plans.borrow()[name]);
        self.nested(|| self.run(&plan, arguments, scope))
    }

    /// Runs a call or a TF1 loop. The importer recurses on these, so their depth has a limit.
    fn nested<T>(&self, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let depth = self.depth.get();
        if depth == MAX_NESTING {
            let error = error!("calls and loops nest more than {MAX_NESTING} deep");
            return Err(error.help("functions are inlined, so write a recursive one as a loop"));
        }
        self.depth.set(depth + 1);
        let result = run();
        self.depth.set(depth);
        result
    }

    fn count_step(&self) -> Result<()> {
        self.steps_run.set(self.steps_run.get() + 1);
        let fits = self.steps_run.get() + self.tracer.recorded() <= MAX_WORK;
        ensure!(
            fits,
            "with its calls inlined, the graph is past the limit of {MAX_WORK} operations"
        );
        Ok(())
    }

    fn custom_op(&self, def: &NodeDef, path: &str) -> Option<&'a CustomOp> {
        let named = |name: &str| self.custom_ops.iter().find(|custom| custom.name == name);
        named(path).or_else(|| named(&def.name)).or_else(|| named(&def.op))
    }

    /// Gives a node's outputs.
    pub(crate) fn translate(&'a self, node: &Node<'a>) -> Result<Vec<Item<'a>>> {
        let outer = self.tracer.set_origin(Some(node.path.as_ref().into()));
        let outputs = self.dispatch(node).and_then(|outputs| self.tape.record(node, outputs));
        self.tracer.set_origin(outer);
        self.tracer.check().and(outputs)
    }

    fn dispatch(&'a self, node: &Node<'a>) -> Result<Vec<Item<'a>>> {
        if let Some(CustomOp { name, results }) = self.custom_op(node.def, &node.path) {
            if results.is_empty() {
                return Err(error!("the kernel for `{name}` does not say what its results are")
                    .help(
                        "in loop IR, make them `out` buffers; in C or LLVM IR, declare them, as in \
                     `// firnc: function(f32[4]) -> f32[4]`",
                    ));
            }
            let call = CustomCall {
                target: name.clone(),
                api: CustomCallApi::Original,
                opaque: Vec::new(),
                has_side_effect: false,
                results: results.clone(),
            };
            let results = self.tracer.push(Op::CustomCall(call.into()), &node.all_inputs()?)?;
            Ok(results.into_iter().map(Item::Tensor).collect())
        } else if let Some(translate) = self.ops.own(node.op()) {
            let outputs = translate(node);
            self.tracer.check().and(outputs).or_else(|error| self.ops.retry(node, error))
        } else if node.op() == "XlaCallModule" {
            Err(error!("it holds a program in StableHLO, which firnc does not read").help(
                "compile its HLO text instead, as from `jax.jit(f).lower(x).as_text(\"hlo\")`",
            ))
        } else if self.library.get(node.op()).is_some() {
            self.call(node.op(), node.items.clone(), &Scope::of_call(node, node.attrs.clone()))
        } else {
            self.met_unsupported_op.set(true);
            bail!("the op is not supported")
        }
    }

    /// If an op that is not supported has been met, an error that lists all of them.
    pub(crate) fn unsupported_ops(
        &self,
        plan: &Plan<'a>,
        is_supported: fn(&str) -> bool,
    ) -> Option<Error> {
        self.met_unsupported_op.get().then(|| {
            let nodes = plan.graph.nodes.iter().map(|vertex| vertex.def).collect();
            let uses = self.library.op_uses(nodes, |node| {
                !is_supported(&node.op) && self.custom_op(node, &node.name).is_none()
            });
            error!("the graph needs ops that are not supported:{uses}").help(
                "feed a tensor after them, fetch one before them, or supply them with \
                 `--custom_kernel`; `firnc ops` lists what is supported",
            )
        })
    }
}
