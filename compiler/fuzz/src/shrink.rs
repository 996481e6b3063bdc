//! Makes a failing case small, by keeping each change after which it fails in the same way.

use crate::case::{Case, TARGETS, optional_passes};
use crate::check::{Failure, Outcome};
use crate::isolate;
use firnc_base::{Literal, Result};
use firnc_hlo::{Builder, Computation, Inst, Module, Op, Users, Value};
use std::time::{Duration, Instant};

/// A try is a whole compilation, and all of the judge's runs if it fails. Most take milliseconds.
const MOST_TIME: Duration = Duration::from_secs(60);

pub(crate) fn shrink(case: Case, failure: Failure) -> Result<(Case, Failure)> {
    let mut shrinker = Shrinker { case, failure, start: Instant::now() };
    while shrinker.shrink_program()? {}
    shrinker.shrink_settings()?;
    Ok((shrinker.case, shrinker.failure))
}

struct Shrinker {
    case: Case,
    failure: Failure,
    start: Instant,
}

impl Shrinker {
    fn attempt(&mut self, case: Case) -> Result<bool> {
        if self.start.elapsed() > MOST_TIME {
            return Ok(false);
        }
        match isolate::check(&case)? {
            Outcome::Failed(failure) if failure.kind == self.failure.kind => {
                (self.case, self.failure) = (case, failure);
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    /// Goes through the changes once, and says whether any was kept.
    fn shrink_program(&mut self) -> Result<bool> {
        let (mut next, mut has_shrunk) = (0, false);
        while let Some(change) = changes(&self.case.module.entry, true).into_iter().nth(next) {
            let entry = without_unused_parameters(&apply(&self.case.module.entry, &change)?)?;
            let is_smaller = weight(&entry) < weight(&self.case.module.entry);
            let module = Module { name: self.case.module.name.clone(), entry };
            match is_smaller && self.attempt(Case { module, ..self.case.clone() })? {
                true => has_shrunk = true,
                false => next += 1,
            }
        }
        Ok(has_shrunk)
    }

    /// Prefers the defaults, so that `firnc run` shows the fault. Failing that, the fewest passes.
    fn shrink_settings(&mut self) -> Result<()> {
        self.attempt(Case { target: TARGETS[0].into(), ..self.case.clone() })?;
        self.attempt(Case { squeeze: 1, ..self.case.clone() })?;
        self.attempt(Case { rank: 0, ..self.case.clone() })?;
        if !self.attempt(Case { without: Vec::new(), ..self.case.clone() })? {
            for pass in optional_passes() {
                if !self.case.without.contains(&pass) {
                    let without = [self.case.without.clone(), vec![pass]].concat();
                    self.attempt(Case { without, ..self.case.clone() })?;
                }
            }
        }
        Ok(())
    }
}

/// About the length of the text.
fn weight(computation: &Computation) -> usize {
    let of = |inst| match &computation[inst].op {
        Op::Parameter { .. } => 1,
        Op::Constant(literal) => 2 + literal.shape().count() / 16,
        op => 3 + op.regions().into_iter().map(|region| weight(region)).sum::<usize>(),
    };
    computation.results().len() + computation.insts().map(of).sum::<usize>()
}

enum Change {
    Results(Vec<Value>),
    Parameter(Value),
    /// Uses an earlier value of the same shape.
    Forward(Value, Value),
    Ones(Value),
    /// Changes a region of an instruction.
    Inside(Inst, usize, Box<Change>),
}

/// The changes that are likely to remove the most come first.
fn changes(computation: &Computation, is_entry: bool) -> Vec<Change> {
    let is_made = |&inst: &Inst| !matches!(computation[inst].op, Op::Parameter { .. });
    let insts: Vec<_> = computation.insts().filter(is_made).collect();
    // A reduction means nothing unless its initial values are identities, so they stay.
    let initial = |&inst: &Inst| match (&computation[inst].op, &computation[inst].operands) {
        (Op::Reduce { .. } | Op::ReduceWindow { .. }, all) => &all[all.len() / 2..],
        _ => &[],
    };
    let fixed: Vec<_> = insts.iter().flat_map(initial).collect();
    let values = insts.iter().flat_map(|&inst| computation.values(inst));
    let values: Vec<_> = values.filter(|value| !fixed.contains(&value)).collect();
    let mut all = Vec::new();
    if is_entry {
        let results = computation.results();
        all.extend(results.iter().map(|&result| Change::Results(vec![result])));
        all.extend(
            (0..results.len())
                .map(|i| Change::Results([&results[..i], &results[i + 1..]].concat())),
        );
        all.extend(values.iter().rev().map(|&value| Change::Parameter(value)));
        all.extend(values.iter().rev().map(|&value| Change::Results(vec![value])));
    }
    for &value in values.iter().rev() {
        let earlier = computation
            .operands(value)
            .iter()
            .copied()
            .chain(computation.parameters().filter(|_| !is_entry));
        let twins = earlier.filter(|&other| computation.shape(other) == computation.shape(value));
        all.extend(twins.take(2).map(|twin| Change::Forward(value, twin)));
        all.push(Change::Ones(value));
    }
    for inst in insts {
        if let op @ (Op::While { .. } | Op::Conditional { .. }) = &computation[inst].op {
            for (index, region) in op.regions().into_iter().enumerate() {
                all.extend(
                    changes(region, false)
                        .into_iter()
                        .map(|c| Change::Inside(inst, index, c.into())),
                );
            }
        }
    }
    all
}

/// Copies `old`, letting `edit` make the results of any instruction in its own way.
fn rebuild(
    old: &Computation,
    results: &[Value],
    mut edit: impl FnMut(&mut Builder, Inst, &dyn Fn(&[Value]) -> Vec<Value>) -> Result<Vec<Value>>,
) -> Result<Computation> {
    let (mut builder, mut made) = (Builder::new(), Vec::new());
    let find = |made: &[Vec<Value>], old: &[Value]| -> Vec<Value> {
        old.iter().map(|value| made[value.inst.index()][value.result as usize]).collect()
    };
    for inst in old.insts() {
        made.push(edit(&mut builder, inst, &|old| find(&made, old))?);
    }
    Ok(builder.finish(find(&made, results)))
}

fn push(builder: &mut Builder, op: Op, operands: &[Value]) -> Result<Vec<Value>> {
    builder.push(op, operands).map(|inst| builder.values(inst).collect())
}

fn apply(old: &Computation, change: &Change) -> Result<Computation> {
    let results = if let Change::Results(results) = change { results } else { old.results() };
    rebuild(old, results, |builder, inst, find| {
        let mut op = old[inst].op.clone();
        if let &Change::Inside(owner, index, ref inner) = change
            && owner == inst
        {
            let region = op.regions_mut().swap_remove(index);
            *region = apply(region, inner)?.into();
        }
        let mut values = push(builder, op, &find(&old[inst].operands))?;
        for (value, new) in old.values(inst).zip(&mut values) {
            let shape = old.shape(value);
            match *change {
                Change::Parameter(changed) if changed == value => {
                    *new = builder.parameter(shape.clone())
                }
                Change::Forward(changed, twin) if changed == value => *new = find(&[twin])[0],
                Change::Ones(changed) if changed == value => {
                    let one = builder.constant(Literal::from_number(shape.element, 1));
                    let op = Op::Broadcast { dims: shape.dims.clone(), mapping: Vec::new() };
                    *new = push(builder, op, &[one])?[0];
                }
                _ => {}
            }
        }
        Ok(values)
    })
}

fn without_unused_parameters(old: &Computation) -> Result<Computation> {
    let users = Users::new(old);
    rebuild(old, old.results(), |builder, inst, find| match old[inst].op {
        Op::Parameter { .. } if !users.is_used(inst.value(0)) => Ok(Vec::new()),
        ref op => push(builder, op.clone(), &find(&old[inst].operands)),
    })
}
