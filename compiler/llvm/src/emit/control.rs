//! Structured control flow as basic blocks.
//!
//! A `for` steps its own pointers. LLVM's pass for that is switched off: it took four tenths of the
//! time of generating code for register tiles, whose many displacements it tries to regroup.

use super::body::{Base, Body};
use super::code::{Val, value_type};
use firnc_loops::{Affine, Block, Op, Value};
use inkwell::IntPredicate;
use inkwell::basic_block::BasicBlock;
use inkwell::values::PhiValue;

/// With more pointers than this, one index for all of them leaves more registers free.
const MOST_CURSORS: usize = 6;

/// A pointer that moves on by the same number of elements in each trip of a loop.
struct Cursor<'c> {
    base: Base,
    first: Val<'c>,
    stride: i64,
}

impl<'a, 'c> Body<'a, 'c> {
    /// The test is at the bottom, with one before the loop only if it might not run.
    pub(super) fn for_loop(
        &mut self,
        bounds: [&Affine; 2],
        step: i64,
        carried: &[Value],
        body: &'a Block,
        results: &[Value],
    ) {
        let [start, end] = bounds.map(|bound| self.affine(bound));
        let cursors = self.cursors(body, start, step);
        let (before, carried) = (self.code.current_block(), self.values(carried));
        let (head, after) = (self.code.new_block("for"), self.code.new_block("for.end"));
        let mut exits = Vec::new();
        if bounds[0].terms == bounds[1].terms && bounds[0].constant < bounds[1].constant {
            self.code.jump(head);
        } else {
            self.code.branch(self.code.compare(IntPredicate::SLT, start, end), head, after);
            exits.push((before, carried.clone()));
        }

        let mut phis = self.merge(head, &body.parameters[1..], &[(before, carried)]);
        let firsts: Vec<_> = cursors.iter().map(|cursor| cursor.first).chain([start]).collect();
        let stepped: Vec<_> = firsts.iter().map(|first| self.code.phi(first.get_type())).collect();
        add_incoming(&stepped, before, &firsts);
        let pointers = || cursors.iter().zip(stepped.iter().map(|phi| phi.as_basic_value()));
        let counter = stepped[cursors.len()].as_basic_value();
        self.pointers.push(pointers().map(|(cursor, at)| (cursor.base.clone(), at)).collect());
        let yields = self.counted_block(body, &[counter]);
        self.pointers.pop();

        let code = &self.code;
        let moved = pointers().map(|(Cursor { base, stride, .. }, at)| {
            code.advance(at, self.element_type(base.0), code.offset(*stride))
        });
        let next = code.add_index(counter, code.offset(step));
        let nexts: Vec<_> = yields.iter().copied().chain(moved).chain([next]).collect();
        phis.extend(&stepped);
        add_incoming(&phis, code.current_block(), &nexts);
        exits.push((code.current_block(), yields));
        code.branch(code.compare(IntPredicate::SLT, next, end), head, after);
        self.merge(after, results, &exits);
    }

    /// For the addresses right in `body` in which only its counter varies.
    fn cursors(&self, body: &Block, start: Val<'c>, step: i64) -> Vec<Cursor<'c>> {
        let counter = body.parameters[0];
        let mut bases: Vec<Base> = Vec::new();
        for instruction in &body.instructions {
            let (Op::Load { from: at, .. } | Op::Store { to: at, .. } | Op::Prefetch(at)) =
                &instruction.op
            else {
                continue;
            };
            let terms = &at.offset.terms;
            let moves_steadily = self.is_defined(at.buffer)
                && terms.iter().any(|term| term.0 == counter)
                && terms.iter().all(|term| term.0 == counter || self.is_defined(term.0));
            if moves_steadily && !bases.iter().any(|base| base.0 == at.buffer && base.1 == *terms) {
                bases.push((at.buffer, terms.clone()));
            }
            if bases.len() > MOST_CURSORS {
                return Vec::new();
            }
        }
        let cursor = |base: Base| {
            let (own, outer) =
                base.1.iter().copied().partition::<Vec<_>, _>(|term| term.0 == counter);
            let factor = own.iter().fold(0i64, |sum, term| sum.wrapping_add(term.1));
            let (origin, element) = (self.pointer(base.0, &outer), self.element_type(base.0));
            let first = self.code.advance(origin, element, self.code.multiply_index(start, factor));
            Cursor { base, first, stride: factor.wrapping_mul(step) }
        };
        bases.into_iter().map(cursor).collect()
    }

    pub(super) fn while_loop(
        &mut self,
        carried: &[Value],
        condition: &'a Block,
        body: &'a Block,
        results: &[Value],
    ) {
        let [head, inside, after] =
            ["while", "do", "while.end"].map(|name| self.code.new_block(name));
        let before = (self.code.current_block(), self.values(carried));
        self.code.jump(head);
        let phis = self.merge(head, results, &[before]);
        let current = self.values(results);
        let proceeds = self.block(condition, &current)[0];
        self.code.branch(proceeds, inside, after);
        self.code.enter(inside);
        let yields = self.block(body, &current);
        add_incoming(&phis, self.code.current_block(), &yields);
        self.code.jump(head);
        self.code.enter(after);
    }

    pub(super) fn choice(&mut self, condition: Value, arms: [&'a Block; 2], results: &[Value]) {
        let [then, otherwise, after] =
            ["then", "else", "if.end"].map(|name| self.code.new_block(name));
        self.code.branch(self.value(condition), then, otherwise);
        let exits = [(then, arms[0]), (otherwise, arms[1])].map(|(start, arm)| {
            self.code.enter(start);
            let yields = self.block(arm, &[]);
            self.code.jump(after);
            (self.code.current_block(), yields)
        });
        self.merge(after, results, &exits);
    }

    /// Enters `block`, where each of `names` is what the edge that was taken brings.
    fn merge(
        &mut self,
        block: BasicBlock<'c>,
        names: &[Value],
        edges: &[(BasicBlock<'c>, Vec<Val<'c>>)],
    ) -> Vec<PhiValue<'c>> {
        self.code.enter(block);
        let phi = |&name| self.code.phi(value_type(self.code.context, self.function.type_of(name)));
        let phis: Vec<_> = names.iter().map(phi).collect();
        edges.iter().for_each(|(from, values)| add_incoming(&phis, *from, values));
        self.bind(names, &Vec::from_iter(phis.iter().map(|phi| phi.as_basic_value())));
        phis
    }
}

fn add_incoming<'c>(phis: &[PhiValue<'c>], from: BasicBlock<'c>, values: &[Val<'c>]) {
    phis.iter().zip(values).for_each(|(phi, value)| phi.add_incoming(&[(value, from)]));
}
