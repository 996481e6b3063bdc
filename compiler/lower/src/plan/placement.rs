//! Where each value of a computation lives.
//!
//! Copies are avoided in four ways. A reshape shares its operand's buffer. An update or a loop
//! takes over the buffer of an operand that dies there. A result is computed in the place where it
//! is wanted. And the operands of a pad or a concatenation are computed inside its buffer.

use crate::classes::{flows_elementwise, has_formula, is_dilation, is_update};
use crate::memory::{BufferId, Buffers, View};
use firnc_hlo::{Computation, Inst, Instruction, Op, Users, Value};
use rustc_hash::{FxHashMap, FxHashSet};

const LARGE_BYTES: usize = 512 << 10;
/// In instructions. A skip connection waits longer than this, and a layer's branches do not.
const LONG_WAIT: usize = 16;

/// The buffers that a computation is given, all dense.
#[derive(Clone, Copy)]
pub(super) struct Ports<'a> {
    pub parameters: &'a [BufferId],
    pub results: &'a [BufferId],
}

impl Ports<'_> {
    /// Whether this is a loop's body, whose results replace its parameters.
    pub(super) fn is_carried(&self) -> bool {
        self.parameters == self.results
    }
}

struct Placer<'a> {
    computation: &'a Computation,
    ports: Ports<'a>,
    users: Users,
    /// The first value in the buffer, for those that share one.
    homes: FxHashMap<Value, Value>,
    /// The position of the last instruction that needs a value or one that shares its buffer.
    last_use: FxHashMap<Value, usize>,
    /// The homes whose contents change after they are made.
    overwritten: FxHashSet<Value>,
    views: FxHashMap<Value, View>,
}

pub(super) fn place(
    computation: &Computation,
    ports: Ports,
    buffers: &mut Buffers,
) -> FxHashMap<Value, View> {
    let mut placer = Placer {
        computation,
        ports,
        users: Users::new(computation),
        homes: <_>::default(),
        last_use: <_>::default(),
        overwritten: <_>::default(),
        views: <_>::default(),
    };
    placer.find_last_uses();
    placer.share_buffers();
    for (parameter, &buffer) in computation.parameters().zip(ports.parameters) {
        placer.assign(parameter, buffer);
    }
    placer.place_results();
    computation.insts().rev().for_each(|inst| placer.place(inst, buffers));
    for (value, home) in std::mem::take(&mut placer.homes) {
        placer.assign(value, placer.views[&home].buffer);
    }
    placer.views
}

/// The part of a pad's or a concatenation's result that each array operand becomes.
pub(super) fn parts(computation: &Computation, inst: Inst, whole: &View) -> Vec<(Value, View)> {
    let operands = &computation[inst].operands;
    match &computation[inst].op {
        Op::Pad(padding) => {
            let mut view = whole.clone();
            for (dim, pad) in padding.iter().enumerate() {
                view = view.starting_at(dim, pad.low);
                view.strides[dim] *= pad.interior as i64 + 1;
            }
            vec![(operands[0], view)]
        }
        &Op::Concatenate { dim } => {
            let mut end = 0;
            let part = |&operand: &Value| {
                let view = whole.clone().starting_at(dim, end);
                end += computation.shape(operand).dims[dim];
                (operand, view)
            };
            operands.iter().map(part).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether an instruction reads and writes through any view, rather than only dense arrays.
fn takes_views(instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Reshape { .. } | Op::Constant(_) => false,
        Op::Fusion(ref region) => has_formula(&region[region.results()[0].inst]),
        Op::Pad(_) | Op::Concatenate { .. } => true,
        _ => has_formula(instruction),
    }
}

impl Placer<'_> {
    fn home(&self, value: Value) -> Value {
        self.homes.get(&value).copied().unwrap_or(value)
    }

    fn assign(&mut self, value: Value, buffer: BufferId) {
        self.views.insert(value, View::dense(buffer, &self.computation.shape(value).dims));
    }

    /// The operand that has the same bytes as `value`.
    fn same_bytes(&self, value: Value) -> Option<Value> {
        let position = value.result as usize;
        let unchanged = match self.computation.op(value) {
            Op::Reshape { .. } => true,
            Op::While { body, .. } => {
                let next = body.op(body.results()[position]);
                matches!(next, Op::Parameter { index, .. } if *index == position)
            }
            _ => false,
        };
        unchanged.then(|| self.computation.operands(value)[position])
    }

    fn find_last_uses(&mut self) {
        for inst in self.computation.insts().rev() {
            for value in self.computation.values(inst) {
                let own = match self.users.is_result(value) {
                    true => usize::MAX,
                    false => self.users.of(value).last().unwrap_or(&inst).index(),
                };
                let last = self.last_use.get(&value).map_or(own, |&shared| shared.max(own));
                for value in [Some(value), self.same_bytes(value)].into_iter().flatten() {
                    let entry = self.last_use.entry(value).or_default();
                    *entry = last.max(*entry);
                }
            }
        }
    }

    fn share_buffers(&mut self) {
        for value in self.computation.insts().flat_map(|inst| self.computation.values(inst)) {
            if let Some(operand) = self.same_bytes(value) {
                self.homes.insert(value, self.home(operand));
            } else if let Some(home) = self.dying_target(value) {
                self.homes.insert(value, home);
                self.last_use.insert(home, self.last_use[&value]);
                self.overwritten.insert(home);
            }
        }
    }

    /// The home of the operand that `value` starts as a copy of, if it can be changed in place.
    fn dying_target(&self, value: Value) -> Option<Value> {
        let Instruction { op, operands, .. } = &self.computation[value.inst];
        if !is_update(op) && !matches!(op, Op::While { .. }) {
            return None;
        }
        let home = self.home(operands[value.result as usize]);
        let writable = match self.computation.op(home) {
            Op::Parameter { .. } => self.ports.is_carried(),
            op => !matches!(op, Op::Constant(_)),
        };
        let read_once = operands.iter().filter(|&&other| self.home(other) == home).count() == 1;
        (writable && read_once && self.last_use[&home] == value.inst.index()).then_some(home)
    }

    fn place_results(&mut self) {
        let parameters: Vec<_> = self.computation.parameters().collect();
        for (position, &result) in self.computation.results().iter().enumerate() {
            let home = self.home(result);
            let is_made_here = !matches!(self.computation.op(home), Op::Constant(_));
            let is_free = !self.ports.is_carried() || self.can_replace(parameters[position], home);
            if is_made_here && is_free && !self.views.contains_key(&home) {
                self.assign(home, self.ports.results[position]);
                // What a loop carries is there from the start, so nothing may move in early.
                self.overwritten.extend(self.ports.is_carried().then_some(home));
            }
        }
    }

    /// Whether `new` can be computed in the buffer of `old`.
    fn can_replace(&self, old: Value, new: Value) -> bool {
        let Instruction { op, operands, .. } = &self.computation[new.inst];
        let element_by_element = match op {
            Op::Fusion(region) => (region.parameters().zip(operands))
                .all(|(inner, &outer)| self.home(outer) != old || flows_elementwise(region, inner)),
            op => op.is_elementwise(),
        };
        self.last_use[&old] < new.inst.index() + usize::from(element_by_element)
    }

    fn place(&mut self, inst: Inst, buffers: &mut Buffers) {
        for value in self.computation.values(inst) {
            if let Op::Constant(data) = self.computation.op(value) {
                self.assign(value, buffers.add_constant(data.clone()));
            } else if !self.homes.contains_key(&value) {
                let shape = self.computation.shape(value);
                self.views.entry(value).or_insert_with(|| buffers.add_temporary(shape.clone()));
            }
        }
        let op = &self.computation[inst].op;
        let holds_parts = matches!(op, Op::Pad(_) | Op::Concatenate { .. }) && !is_dilation(op);
        if holds_parts && !self.overwritten.contains(&inst.value(0)) {
            for (operand, part) in parts(self.computation, inst, &self.views[&inst.value(0)]) {
                if self.can_be_a_part(operand) && !self.is_early(operand, inst) {
                    self.views.insert(operand, part);
                }
            }
        }
    }

    /// Whether a part is made so long before a large whole that holding the whole's memory all that
    /// time costs more than a copy. A band often makes that copy in the cache.
    fn is_early(&self, part: Value, whole: Inst) -> bool {
        let between = self.computation.insts().take(whole.index()).skip(part.inst.index() + 1);
        let mut kernels = between.filter(|&inst| !self.computation[inst].operands.is_empty());
        self.computation[whole].shapes[0].bytes() > LARGE_BYTES && kernels.nth(LONG_WAIT).is_some()
    }

    fn can_be_a_part(&self, value: Value) -> bool {
        let mut involved = self.users.of(value).iter().chain([&value.inst]);
        !self.views.contains_key(&value)
            && !self.users.is_result(value)
            && involved.all(|&inst| takes_views(&self.computation[inst]))
    }
}
