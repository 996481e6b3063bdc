//! Fusion: which values are stored, and which are computed where they are used.
//!
//! Walking from results to parameters, an instruction joins the fusion of its users if that
//! computes each of its elements once. Views cost nothing, so they join the fusion of every user. A
//! fusion holds at most one contraction, with any elementwise work after it as its epilogue.

use crate::classes::{has_formula, is_column, is_contraction, is_view, widens_bytes};
use firnc_base::{BinaryOp, Result, named_enum, row_major_strides};
use firnc_hlo::{Computation, DotDims, Inst, Instruction, Op, Rebuild, Users, Value, other_dims};
use rustc_hash::FxHashMap;

/// Bounds the size of a kernel, and the depth of recursion in making one.
const MAX_INSTRUCTIONS: usize = 160;
/// How many fusions may each compute one cheap instruction.
const MAX_REPETITIONS: usize = 3;
/// So many rows repay a copy of what they share.
const MANY_ROWS: usize = 16;

named_enum! {
    /// Why a value is stored rather than fused into its users.
    pub enum Boundary {
        Needed = "it is a result, or a user takes whole arrays",
        Unfusible = "its operation has no formula for a single element",
        Shared = "it is used in several places, and would be computed in each",
        Repeated = "its user reads each element many times, or in an order that data decides",
        SecondContraction = "its user's loop nest has a reduction already",
        Scrambled = "its elements are rearranged in a way that would slow its loops",
        Widened = "its user has wider elements, of which a vector holds fewer",
        Strided = "it takes scattered elements, which its user would gather again for each row",
        TooLarge = "its user's fusion is as large as one may be",
    }
}

/// How an instruction's elements are read from inside a fusion.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reading {
    /// Each once, over axes that are pieces of the fusion's own.
    Regular,
    /// Each at most once.
    Irregular,
    /// Each a few times.
    FewTimes,
    Repeated,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Use {
    root: Inst,
    /// Equal for uses that ask for the same elements.
    path: usize,
    reading: Reading,
}

#[derive(Default)]
struct Group {
    members: Vec<Inst>,
    has_contraction: bool,
}

struct Analysis<'a> {
    computation: &'a Computation,
    users: Users,
    uses: Vec<Vec<Use>>,
    boundaries: Vec<Option<Boundary>>,
    groups: FxHashMap<Inst, Group>,
    paths: usize,
}

pub(super) fn run(old: &Computation) -> Result<Computation> {
    let mut groups = Analysis::of(old).groups;
    let mut rebuild = Rebuild::new(old);
    let is_scalar = |inst: &Inst| matches!(old[*inst].op, Op::Constant(_));
    for inst in old.insts() {
        let mut members = groups.remove(&inst).unwrap_or_default().members;
        members.retain(|member| !is_scalar(member));
        if members.len() < 2 {
            // Whatever was fused away is dropped at the end.
            rebuild.keep(inst, run)?;
            continue;
        }
        members.reverse();
        let inputs = old.inputs(&members, &[], |data| data.shape().rank() == 0);
        let fusion = old.outline(inputs, &members, old.values(inst).collect());
        let operands = rebuild.map(&fusion.inputs);
        rebuild.replace(inst, Op::Fusion(fusion.computation.into()), &operands)?;
    }
    Ok(rebuild.finish())
}

/// For each instruction of a computation that is not yet fused, why it will be stored, if it will.
pub fn fusion_boundaries(computation: &Computation) -> Vec<Option<Boundary>> {
    Analysis::of(computation).boundaries
}

impl<'a> Analysis<'a> {
    fn of(computation: &'a Computation) -> Self {
        let (uses, boundaries) =
            (vec![Vec::new(); computation.len()], vec![None; computation.len()]);
        let (users, groups) = (Users::new(computation), FxHashMap::default());
        let mut analysis = Self { computation, users, uses, boundaries, groups, paths: 0 };
        analysis.need(computation.results());
        computation.insts().rev().for_each(|inst| analysis.visit(inst));
        analysis
    }

    fn need(&mut self, values: &[Value]) {
        values
            .iter()
            .for_each(|value| self.boundaries[value.inst.index()] = Some(Boundary::Needed));
    }

    fn visit(&mut self, inst: Inst) {
        let instruction = &self.computation[inst];
        if let Some(by) = self.use_as_index_vectors(inst) {
            return self.join(inst, by);
        }
        if !has_formula(instruction) {
            self.boundaries[inst.index()] = Some(Boundary::Unfusible);
            if matches!(instruction.op, Op::TopK { .. }) {
                let path = self.new_path();
                return self.join(inst, Use { root: inst, path, reading: Reading::FewTimes });
            }
            return self.need(&instruction.operands);
        }
        let mut uses = std::mem::take(&mut self.uses[inst.index()]);
        uses.sort();
        uses.dedup();
        let obstacle = self.obstacle(inst, &uses);
        if obstacle.is_some() {
            uses.clear();
        }
        let boundary = &mut self.boundaries[inst.index()];
        *boundary = boundary.or(obstacle);
        if boundary.is_some() {
            uses.push(Use { root: inst, path: self.new_path(), reading: Reading::Regular });
        }
        uses.into_iter().for_each(|by| self.join(inst, by));
    }

    /// The use of a concatenation that only puts the starts of a gather side by side. The gather
    /// asks for them one by one, so it can have each from its own part.
    fn use_as_index_vectors(&self, inst: Inst) -> Option<Use> {
        let (value, Op::Concatenate { dim }) = (inst.value(0), &self.computation[inst].op) else {
            return None;
        };
        let (&[user], &[by]) = (self.users.of(value), &self.uses[inst.index()][..]) else {
            return None;
        };
        let Instruction { op, operands, .. } = &self.computation[user];
        (matches!(op, Op::Gather { .. })
            && operands[0] != value
            && dim + 1 == self.computation.shape(value).rank()
            && self.boundaries[inst.index()].is_none()
            && by.reading < Reading::Repeated)
            .then_some(by)
    }

    fn obstacle(&self, inst: Inst, uses: &[Use]) -> Option<Boundary> {
        let instruction = &self.computation[inst];
        // Storing a broadcast or an iota would only make a large array of small ones.
        let is_smaller =
            |&x: &Value| self.computation.shape(x).count() < instruction.shapes[0].count();
        let spreads = is_view(&instruction.op) && instruction.operands.iter().all(is_smaller);
        let is_full = |by: &Use| self.groups[&by.root].members.len() >= MAX_INSTRUCTIONS;
        if !spreads && uses.iter().any(is_full) {
            return Some(Boundary::TooLarge);
        }
        if self.is_regathered(inst) {
            return Some(Boundary::Strided);
        }
        if is_view(&instruction.op) || widens_bytes(self.computation, inst) {
            return (uses.len() > MAX_INSTRUCTIONS && !instruction.operands.is_empty())
                .then_some(Boundary::Shared);
        }
        if self.is_cheaper_than_storing(inst, uses) {
            return None;
        }
        let (&[by], None) = (uses, self.boundaries[inst.index()]) else {
            return Some(Boundary::Shared);
        };
        match (by.reading, is_contraction(instruction)) {
            (Reading::Repeated, _) => Some(Boundary::Repeated),
            (Reading::FewTimes, _) if !is_cheap(&instruction.op) => Some(Boundary::Repeated),
            (_, false) => None,
            _ if self.groups[&by.root].has_contraction => Some(Boundary::SecondContraction),
            (Reading::Irregular | Reading::FewTimes, _) => Some(Boundary::Scrambled),
            (Reading::Regular, _) => self.is_widened(inst, by.root).then_some(Boundary::Widened),
        }
    }

    /// Whether a contraction would run on half-empty vectors to suit the result of its fusion, as
    /// an `argmax` would for its `s64`.
    fn is_widened(&self, inst: Inst, root: Inst) -> bool {
        let bytes = |value: Value| self.computation.shape(value).element.bytes();
        let own = self.computation.values(inst).chain(self.computation[inst].operands.clone());
        own.map(bytes).max() < self.computation.values(root).map(bytes).max()
    }

    /// Whether a view is a column of an array, and is broadcast as the row of many.
    fn is_regathered(&self, inst: Inst) -> bool {
        let repeats = |&user: &Inst| {
            let Op::Broadcast { dims, mapping } = &self.computation[user].op else { return false };
            let rows = other_dims(dims.len(), mapping).into_iter().map(|dim| dims[dim]);
            mapping.last().is_some_and(|dim| dim + 1 == dims.len())
                && rows.product::<usize>() >= MANY_ROWS
        };
        is_column(self.computation, inst.value(0))
            && self.users.of(inst.value(0)).iter().any(repeats)
    }

    /// Whether an instruction is one step away from an array that is in memory anyway, as
    /// `x - mean` is. Its few users then each take that step, and save a pass over the array.
    fn is_cheaper_than_storing(&self, inst: Inst, uses: &[Use]) -> bool {
        let Instruction { op, operands, shapes, .. } = &self.computation[inst];
        let mut arrays =
            operands.iter().filter(|&&it| !matches!(self.computation.op(it), Op::Broadcast { .. }));
        let (Some(&array), None) = (arrays.next(), arrays.next()) else { return false };
        let source = &self.computation[array.inst];
        let is_stored =
            !has_formula(source) || (self.users.of(array).len() > 1 && !is_view(&source.op));
        // A product could be fused with a sum in one user and rounded in another.
        let may_differ = *op == Op::Binary(BinaryOp::Multiply) && shapes[0].element.is_float();
        is_cheap(op)
            && !may_differ
            && is_stored
            && shapes[0] == *self.computation.shape(array)
            && self.boundaries[inst.index()].is_none()
            && (2..=MAX_REPETITIONS).contains(&uses.len())
            && uses.iter().all(|by| by.reading < Reading::Repeated)
    }

    fn join(&mut self, inst: Inst, by: Use) {
        let instruction = &self.computation[inst];
        let group = self.groups.entry(by.root).or_default();
        group.members.extend((group.members.last() != Some(&inst)).then_some(inst));
        group.has_contraction |= is_contraction(instruction);
        let path = if instruction.op.is_elementwise() { by.path } else { self.new_path() };
        for (position, &operand) in instruction.operands.iter().enumerate() {
            let dims = &self.computation.shape(operand).dims;
            let reading = reading(instruction, position, dims).max(by.reading);
            self.uses[operand.inst.index()].push(Use { path, reading, ..by });
        }
    }

    fn new_path(&mut self) -> usize {
        self.paths += 1;
        self.paths
    }
}

fn is_cheap(op: &Op) -> bool {
    op.cost() == Some(1)
}

/// How an instruction reads one of its operands.
fn reading(instruction: &Instruction, position: usize, dims: &[usize]) -> Reading {
    let (count, result) = (dims.iter().product::<usize>(), &instruction.shapes[0]);
    let is_array = position < instruction.operands.len() / 2;
    match &instruction.op {
        op if op.is_elementwise() => Reading::Regular,
        Op::Transpose { .. } | Op::TopK { .. } => Reading::Regular,
        Op::Broadcast { .. } if count == result.count() => Reading::Regular,
        Op::Reshape { .. } if have_common_axes(dims, &result.dims) => Reading::Regular,
        Op::Reshape { .. } | Op::Slice(_) | Op::Reverse { .. } => Reading::Irregular,
        Op::Reduce { .. } if is_array => Reading::Irregular,
        // The matrix of a product with a vector.
        Op::Dot(it) if count == result.count() * steps(it, position, dims) => Reading::Irregular,
        // A start is worked out once for a whole window, outside the innermost loops.
        Op::Gather { .. } if position == 1 => Reading::Irregular,
        Op::Concatenate { .. } => Reading::Irregular,
        _ => Reading::Repeated,
    }
}

/// The terms of each sum of a product, from the `dims` of one of its operands.
fn steps(dot: &DotDims, position: usize, dims: &[usize]) -> usize {
    [&dot.lhs_contracting, &dot.rhs_contracting][position].iter().map(|&dim| dims[dim]).product()
}

/// Whether one list of axes gives both shapes by merging neighbours.
fn have_common_axes(a: &[usize], b: &[usize]) -> bool {
    let mut strides = [row_major_strides(a), row_major_strides(b)].concat();
    strides.sort_unstable();
    strides.array_windows().all(|&[less, more]| more.is_multiple_of(less))
}
