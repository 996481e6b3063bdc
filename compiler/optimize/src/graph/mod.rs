//! The engine of every pass: walk the old instructions, and emit them into a new computation.
//!
//! Each emitted instruction is offered to the pass's rules, which see operands that are already in
//! their final form, and is then merged with any equal instruction. So one walk does what would
//! otherwise take a worklist, in linear time.
//!
//! Uses are counted as the walk goes, those of old instructions that are yet to come included. A
//! rule can thus tell whether it would duplicate work, and weights are freed once they are replaced.

mod uses;

use crate::inspect::is_contraction;
use crate::rounding::feeds_a_threshold;
use firnc_base::Shape;
use firnc_hlo::{Builder, Computation, Inst, Op, Origin, Value, infer_shapes};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::ops::Deref;
use uses::{UseCounts, count_uses};

/// How deep rules may call rules. It bounds the stack, whatever the depth of the graph.
const MAX_RULE_DEPTH: usize = 32;

/// An instruction that is about to be emitted. Its operands are values of the new computation.
pub(crate) struct Node {
    pub op: Op,
    pub operands: Vec<Value>,
    pub shapes: Vec<Shape>,
}

impl Node {
    pub(crate) fn shape(&self) -> &Shape {
        &self.shapes[0]
    }

    pub(crate) fn dims(&self) -> &[usize] {
        &self.shape().dims
    }
}

/// Gives a better value than that of a node with one result, if it knows one.
pub(crate) type Rule = fn(&mut Graph, &Node) -> Option<Value>;

/// Tried in order, until one applies.
pub(crate) type Rules = &'static [Rule];

/// Gives the new values for an old instruction.
pub(crate) trait Visitor: FnMut(&mut Graph, Inst, Node) -> Vec<Value> {}

impl<F: FnMut(&mut Graph, Inst, Node) -> Vec<Value>> Visitor for F {}

/// What rules remember, so as not to repeat work that is as large as an operand.
#[derive(Default)]
pub(crate) struct Memo {
    /// The constants that operations were folded to.
    pub folded: FxHashMap<(Op, Vec<Value>), Value>,
    /// How many elementary steps folding has taken.
    pub folding_work: usize,
    /// Where each operand of a concatenation ends.
    pub piece_ends: FxHashMap<Value, Vec<usize>>,
}

/// A computation that is being rebuilt.
#[derive(Default)]
pub(crate) struct Graph {
    builder: Builder,
    rules: Rules,
    depth: usize,
    by_hash: FxHashMap<u64, Inst>,
    uses: UseCounts,
    old_weights: usize,
    weights: usize,
    keeps_rounding: bool,
    /// For each instruction, the origin of the nearest dot or convolution that it comes from.
    layers: Vec<Origin>,
    /// That origin for the instruction at hand. A contraction that a rule makes again keeps it.
    layer: Origin,
    pub memo: Memo,
}

/// Applies `rules` to every instruction, but not inside regions.
pub(crate) fn rewrite(computation: Computation, rules: Rules) -> Computation {
    rebuild(computation, rules, |graph, _, node| graph.keep(node))
}

/// Replaces every instruction but the parameters with what `visit` emits.
pub(crate) fn rebuild(computation: Computation, rules: Rules, visit: impl Visitor) -> Computation {
    let mut graph = Graph::new(rules);
    let parameters = graph.parameters(computation.parameter_shapes());
    let results = graph.walk(computation, &parameters, visit, Graph::free_constants);
    graph.finish(&results)
}

/// Transforms a computation, and then the loops and branches in the outcome, outermost first.
pub(crate) fn top_down(
    computation: Computation,
    transform: fn(Computation) -> Computation,
) -> Computation {
    let computation = transform(computation);
    if !computation.insts().any(|inst| computation[inst].op.is_control_flow()) {
        return computation;
    }
    rebuild(computation, &[], |graph, _, mut node| {
        if node.op.is_control_flow() {
            node.op = map_regions(node.op, |region| top_down(region, transform));
        }
        graph.keep(node)
    })
}

/// The same operation, with each region taken out, transformed and put back.
pub(crate) fn map_regions(mut op: Op, mut transform: impl FnMut(Computation) -> Computation) -> Op {
    for region in op.regions_mut() {
        *region = transform(std::sync::Arc::unwrap_or_clone(std::mem::take(region))).into();
    }
    op
}

impl Graph {
    pub(crate) fn new(rules: Rules) -> Self {
        Self { rules, ..Self::default() }
    }

    pub(crate) fn parameters(&mut self, shapes: impl IntoIterator<Item = Shape>) -> Vec<Value> {
        let values = Vec::from_iter(shapes.into_iter().map(|shape| self.builder.parameter(shape)));
        values.iter().for_each(|value| self.uses.push(value.inst));
        self.layers.resize(self.len(), None);
        values
    }

    pub(crate) fn finish(self, results: &[Value]) -> Computation {
        self.builder.finish(results)
    }

    /// Emits a node as it is, subject to the rules.
    pub(crate) fn keep(&mut self, node: Node) -> Vec<Value> {
        self.emit_all(node.op, &node.operands)
    }

    pub(crate) fn emit(&mut self, op: Op, operands: &[Value]) -> Value {
        self.emit_all(op, operands)[0]
    }

    /// Panics if the operands do not fit: the input was verified, so that is a fault of the pass.
    pub(crate) fn emit_all(&mut self, op: Op, operands: &[Value]) -> Vec<Value> {
        let shapes: Vec<_> = operands.iter().map(|&operand| self.shape(operand)).collect();
        let shapes = infer_shapes(&op, &shapes).expect("a rewrite makes valid instructions");
        let node = Node { op, operands: operands.to_vec(), shapes };
        if let Some(value) = self.apply_rules(&node) {
            assert_eq!(self.shape(value), node.shape(), "a rewrite of {}", node.op.name());
            return vec![value];
        }
        let inst = self.find_or_push(node);
        self.values(inst).collect()
    }

    fn apply_rules(&mut self, node: &Node) -> Option<Value> {
        if node.shapes.len() != 1 || self.depth == MAX_RULE_DEPTH {
            return None;
        }
        // Rules look through views, and what a shared view shows is shared too.
        let is_shared_view = |&&operand: &&Value| {
            let is_view = matches!(self.op(operand), Op::Reshape { .. } | Op::Transpose { .. });
            is_view && !self.is_sole_use(operand)
        };
        let views = node.operands.iter().filter(is_shared_view);
        let shown: Vec<_> = views.map(|&view| self.operands(view)[0].inst).collect();
        shown.iter().for_each(|&inst| self.uses.retain(&self.builder, inst, 1));
        self.depth += 1;
        let better = self.rules.iter().find_map(|rule| rule(self, node));
        self.depth -= 1;
        shown.into_iter().for_each(|inst| self.uses.release(&self.builder, inst));
        better
    }

    fn find_or_push(&mut self, Node { op, operands, .. }: Node) -> Inst {
        let hash = FxBuildHasher.hash_one((&op, &operands));
        let has_side_effect = op.has_side_effect();
        if let Some(&inst) = self.by_hash.get(&hash)
            && !has_side_effect
            && self[inst].operands == operands
            && self[inst].op == op
        {
            return inst;
        }
        let upstream = self.layer_before(&op, &operands);
        let kept = self.layer.clone().filter(|_| is_contraction(&op));
        let inst = self.with_origin(kept, |graph| graph.builder.push(op, &operands));
        let inst = inst.expect("its shapes were inferred");
        self.layers.push(if is_contraction(&self[inst].op) {
            self[inst].origin.clone()
        } else {
            upstream
        });
        self.by_hash.insert(hash, inst);
        self.uses.push(inst);
        self.weights += weights_of(&self[inst].op);
        if has_side_effect {
            self.uses.retain(&self.builder, inst, 1);
        }
        inst
    }

    fn layer_before(&self, op: &Op, operands: &[Value]) -> Origin {
        let mut layers = operands.iter().map(|operand| &self.layers[operand.inst.index()]);
        layers.find_map(Origin::clone).filter(|_| !is_contraction(op))
    }

    /// What `emit` emits comes from `origin`, if there is one.
    pub(crate) fn with_origin<T>(
        &mut self,
        origin: Origin,
        emit: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = origin.map(|origin| self.builder.set_origin(Some(origin)));
        let emitted = emit(self);
        outer.map(|origin| self.builder.set_origin(origin));
        emitted
    }

    /// Emits the instructions of `callee`, applied to `arguments`, and gives its results.
    pub(crate) fn inline(&mut self, callee: &Computation, arguments: &[Value]) -> Vec<Value> {
        self.inline_with(callee, arguments, |graph, _, node| graph.keep(node))
    }

    /// As [`Self::inline`], with what `visit` emits in the place of each instruction.
    pub(crate) fn inline_with(
        &mut self,
        callee: &Computation,
        arguments: &[Value],
        visit: impl Visitor,
    ) -> Vec<Value> {
        // The caller may hold constants that nothing uses yet, so none is freed here.
        self.walk(callee.clone(), arguments, visit, |_| {})
    }

    fn walk(
        &mut self,
        old: Computation,
        arguments: &[Value],
        mut visit: impl Visitor,
        after_each: fn(&mut Self),
    ) -> Vec<Value> {
        let old_uses = count_uses(&old);
        let keeps_rounding = feeds_a_threshold(&old);
        self.old_weights += old.insts().map(|inst| weights_of(&old[inst].op)).sum::<usize>();
        let insts = old.insts();
        let (instructions, results) = old.into_parts();
        let mut new: Vec<Vec<Value>> = Vec::with_capacity(instructions.len());
        let find = |new: &[Vec<Value>], old: &Value| new[old.inst.index()][old.result as usize];

        for (inst, old) in insts.zip(instructions) {
            let operands: Vec<_> = old.operands.iter().map(|old| find(&new, old)).collect();
            let outer_rounding = self.keeps_rounding;
            self.layer = self.layer_before(&old.op, &operands);
            self.keeps_rounding |= keeps_rounding[inst.index()];
            let values = match old.op {
                Op::Parameter { index, .. } => vec![arguments[index]],
                op => self.with_origin(old.origin, |graph| {
                    visit(graph, inst, Node { op, operands: operands.clone(), shapes: old.shapes })
                }),
            };
            self.keeps_rounding = outer_rounding;

            for (value, &uses) in values.iter().zip(&old_uses[inst.index()]) {
                self.uses.retain(&self.builder, value.inst, uses);
            }
            operands.iter().for_each(|operand| self.uses.release(&self.builder, operand.inst));
            new.push(values);
            after_each(self);
        }
        let results: Vec<_> = results.iter().map(|old| find(&new, old)).collect();
        results.iter().for_each(|result| self.uses.release(&self.builder, result.inst));
        results
    }

    /// Whether nothing but the node at hand, or the operand that led here, reads `value`.
    pub(crate) fn is_sole_use(&self, value: Value) -> bool {
        self.uses.of(value.inst) <= 1
    }

    /// Keeps `value` for later steps, and tells rules that it is shared.
    pub(crate) fn share(&mut self, value: Value) {
        self.uses.retain(&self.builder, value.inst, 2);
    }

    /// Whether the node at hand must round exactly as it is written.
    pub(crate) fn keeps_rounding(&self) -> bool {
        self.keeps_rounding
    }

    /// How many elements the constants have now.
    pub(crate) fn weights(&self) -> usize {
        self.weights
    }

    /// How many they had before this pass.
    pub(crate) fn old_weights(&self) -> usize {
        self.old_weights
    }

    /// An unused instruction comes back only when it is emitted again on the same operands, so
    /// nothing can reach a constant that is freed here.
    fn free_constants(&mut self) {
        for inst in self.uses.take_unused() {
            if let count @ 1.. = weights_of(&self.builder[inst].op) {
                self.weights -= count;
                self.builder.discard(inst);
            }
        }
    }
}

/// How many elements an operation holds.
fn weights_of(op: &Op) -> usize {
    if let Op::Constant(literal) = op { literal.shape().count() } else { 0 }
}

impl Deref for Graph {
    type Target = Computation;

    fn deref(&self) -> &Computation {
        &self.builder
    }
}
