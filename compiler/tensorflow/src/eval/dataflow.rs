//! Runs a plan's steps, with TF1's rules for `Switch` and `Merge`.
//!
//! A `Switch` on a constant kills one output, and nodes downstream of it are skipped. A `Switch` on
//! a run-time value gives both, each under a *guard*. Both sides are then recorded and the `Merge`
//! selects, which is safe because no HLO traps, and asks for no nesting that a rewritten graph may
//! have lost. A step that could have an effect or not end is put in a real conditional at once, and
//! [`crate::sink`] later does the same for work that is costly.

use super::branches::Join;
use super::loops::LoopParts;
use super::node::Node;
use super::{Importer, Scope};
use crate::attr::Attrs;
use crate::graph::Source;
use crate::item::Item;
use crate::limits::known_int;
use crate::plan::{Loop, Plan, Step, control_op};
use firnc_base::ElementType::{Pred, S32};
use firnc_base::{Context, Result, bail, ensure, error};
use firnc_hlo::Tensor;
use firnc_proto::attr_value::Value;
use std::cell::RefCell;

/// The values that run-time predicates must have for something to be live.
#[derive(Clone, Default)]
struct Guard<'a>(Vec<(Tensor<'a>, bool)>);

impl<'a> Guard<'a> {
    /// Nothing, if the two cannot both hold.
    fn and(mut self, other: &Self) -> Option<Self> {
        for &(predicate, side) in &other.0 {
            match self.0.iter().find(|term| term.0 == predicate) {
                Some(term) if term.1 != side => return None,
                Some(_) => {}
                None => self.0.push((predicate, side)),
            }
        }
        Some(self)
    }

    /// Whether it holds, unless it always does.
    fn test(&self) -> Option<Tensor<'a>> {
        let terms =
            self.0.iter().map(|&(predicate, side)| if side { predicate } else { !predicate });
        terms.reduce(|all, term| all & term)
    }
}

/// What a live node gave.
#[derive(Clone)]
struct Outputs<'a> {
    guard: Guard<'a>,
    items: Vec<Item<'a>>,
    /// For a `Switch`, the predicate that guards its outputs further.
    switch: Option<Tensor<'a>>,
}

impl<'a> Outputs<'a> {
    fn new(guard: Guard<'a>, items: Vec<Item<'a>>) -> Self {
        Self { guard, items, switch: None }
    }
}

struct Run<'a, 'p> {
    importer: &'a Importer<'a>,
    plan: &'p Plan<'a>,
    scope: &'p Scope<'a>,
    arguments: Vec<Item<'a>>,
    /// For each node; nothing if it is dead.
    outputs: RefCell<Vec<Option<Outputs<'a>>>>,
}

impl<'a> Importer<'a> {
    pub(crate) fn run(
        &'a self,
        plan: &Plan<'a>,
        arguments: Vec<Item<'a>>,
        scope: &Scope<'a>,
    ) -> Result<Vec<Item<'a>>> {
        let outputs = RefCell::new(vec![None; plan.graph.nodes.len()]);
        let run = Run { importer: self, plan, scope, arguments, outputs };
        run.steps(&plan.steps)?;
        plan.graph.results.iter().map(|&result| run.item(result)).collect()
    }
}

impl<'a> Run<'a, '_> {
    fn place(&self, node: usize) -> String {
        let def = self.plan.graph.nodes[node].def;
        format!("node `{}` ({})", def.name, def.op)
    }

    fn set(&self, node: usize, outputs: Option<Outputs<'a>>) {
        self.outputs.borrow_mut()[node] = outputs;
    }

    /// A value with its guard, unless it is dead.
    fn live(&self, source: Source) -> Result<Option<(Item<'a>, Guard<'a>)>> {
        let (node, index) = match source {
            Source::Argument(index) => {
                return Ok(Some((self.arguments[index].clone(), Guard::default())));
            }
            Source::Output { node, index } => (node, index),
        };
        let Some(Outputs { guard, items, switch }) = &self.outputs.borrow()[node] else {
            return Ok(None);
        };
        let Some(item) = items.get(index) else {
            bail!("{} has no output {index}, as it has only {}", self.place(node), items.len());
        };
        let side = Guard(Vec::from_iter(switch.map(|predicate| (predicate, index == 1))));
        let guard = guard.clone().and(&side).filter(|_| !matches!(item, Item::Dead));
        Ok(guard.map(|guard| (item.clone(), guard)))
    }

    fn item(&self, source: Source) -> Result<Item<'a>> {
        Ok(self.live(source)?.map_or(Item::Dead, |(item, _)| item))
    }

    /// The guard under which all of `nodes` are live, unless one is dead.
    fn guard_of(&self, nodes: &[usize]) -> Option<Guard<'a>> {
        let outputs = self.outputs.borrow();
        let mut guards = nodes.iter().map(|&node| outputs[node].as_ref().map(|live| &live.guard));
        guards.try_fold(Guard::default(), |all, guard| all.and(guard?))
    }

    /// The values of `inputs`, unless one of them or of `controls` is dead.
    fn gather(&self, inputs: &[Source], controls: &[usize]) -> Result<Option<Outputs<'a>>> {
        let (mut guard, mut items) = (self.guard_of(controls), Vec::new());
        for &input in inputs {
            let Some((item, own)) = self.live(input)? else { return Ok(None) };
            guard = guard.and_then(|guard| guard.and(&own));
            items.push(item);
        }
        Ok(guard.map(|guard| Outputs::new(guard, items)))
    }

    fn steps(&self, steps: &[Step]) -> Result<()> {
        for &step in steps {
            self.importer.count_step()?;
            let (node, outputs) = match step {
                Step::Node(node) => (node, self.node(node)),
                Step::LoopSwitch(node) => {
                    let input = self.plan.graph.nodes[node].inputs[0];
                    (node, self.gather(&[input, input], &[]))
                }
                Step::Loop(frame) => {
                    let frame = &self.plan.loops[frame];
                    self.frame(frame).at(|| format!("loop `{}`", frame.name))?;
                    continue;
                }
            };
            self.set(node, outputs.at(|| self.place(node))?);
        }
        Ok(())
    }

    fn node(&self, node: usize) -> Result<Option<Outputs<'a>>> {
        let vertex = &self.plan.graph.nodes[node];
        match control_op(vertex) {
            "Merge" => return self.merge(&vertex.inputs),
            "ControlTrigger" => return Ok(Some(Outputs::new(Guard::default(), Vec::new()))),
            _ => {}
        }
        let Some(Outputs { guard, items, .. }) = self.gather(&vertex.inputs, &vertex.controls)?
        else {
            return Ok(None);
        };
        let node = Node {
            importer: self.importer,
            def: vertex.def,
            op: &vertex.def.op,
            path: format!("{}{}", self.scope.prefix, vertex.def.name).into(),
            attrs: Attrs::new(&vertex.def.attr, self.scope.attrs.clone()),
            items,
        };
        let translate = || self.importer.translate(&node);
        let items = match control_op(vertex) {
            "Switch" => return switch(&node, guard).map(Some),
            "Enter" | "Exit" | "NextIteration" | "LoopCond" => vec![node.item(0)?.clone()],
            _ if !guard.0.is_empty() && self.may_have_effect(&node) => {
                self.only_if(&guard, translate)?
            }
            _ => translate()?,
        };
        Ok(Some(Outputs::new(guard, items)))
    }

    fn may_have_effect(&self, node: &Node<'a>) -> bool {
        let names_function = |value: &Value| match value {
            Value::List(list) => !list.func.is_empty(),
            _ => matches!(value, Value::Func(_)),
        };
        node.items.iter().any(|item| matches!(item, Item::Resource(_)))
            || node.def.attr.values().flat_map(|attr| &attr.value).any(names_function)
            || node.op().starts_with("XlaCustomCall")
            || self.importer.library.get(node.op()).is_some()
            || self.importer.custom_op(node.def, &node.path).is_some()
    }

    fn only_if(
        &self,
        guard: &Guard<'a>,
        run: impl Fn() -> Result<Vec<Item<'a>>>,
    ) -> Result<Vec<Item<'a>>> {
        let Some(test) = guard.test() else { return run() };
        self.importer
            .branch(test, 2, &mut |branch| if branch == 0 { run() } else { Ok(Vec::new()) })
    }

    fn merge(&self, inputs: &[Source]) -> Result<Option<Outputs<'a>>> {
        let mut sides = Vec::new();
        for (position, &input) in inputs.iter().enumerate() {
            let position = Item::Tensor(self.importer.tracer.scalar(S32, position));
            sides.extend(self.live(input)?.map(|(item, guard)| ([item, position], guard)));
        }
        let Some((mut merged, mut common)) = sides.pop() else { return Ok(None) };
        common.0.retain(|term| sides.iter().all(|(_, guard)| guard.0.contains(term)));
        for (items, mut guard) in sides.into_iter().rev() {
            self.importer.merges_at_run_time.set(true);
            guard.0.retain(|term| !common.0.contains(term));
            let pick = |output: usize| match guard.test() {
                Some(test) => select(test, &items[output], &merged[output]),
                None => items[output].clone(),
            };
            merged = [pick(0), pick(1)];
        }
        self.importer.tracer.check()?;
        Ok(Some(Outputs::new(common, merged.into())))
    }

    fn frame(&self, frame: &Loop) -> Result<()> {
        let Some(guard) = self.guard_of(&frame.entries) else {
            frame.exits.iter().for_each(|&exit| self.set(exit, None));
            return Ok(());
        };
        // Inside, the guard is known to hold.
        for &entry in &frame.entries {
            self.outputs.borrow_mut()[entry].iter_mut().for_each(|live| live.guard.0.clear());
        }
        let exits = self.only_if(&guard, || self.importer.nested(|| self.iterate(frame)))?;
        for (&exit, item) in frame.exits.iter().zip(exits) {
            self.set(exit, Some(Outputs::new(guard.clone(), vec![item])));
        }
        Ok(())
    }

    /// Gives the values of the loop's exits.
    fn iterate(&self, frame: &Loop) -> Result<Vec<Item<'a>>> {
        let predicate = frame.predicate.ok_or_else(|| error!("it has no `LoopCond`"))?;
        let run = |steps, variables: &[Item<'a>], results: &mut dyn Iterator<Item = Source>| {
            for (variable, item) in frame.variables.iter().zip(variables) {
                self.set(variable.merge, Some(Outputs::new(Guard::default(), vec![item.clone()])));
            }
            self.steps(steps)?;
            results.map(|result| self.item(result)).collect::<Result<Vec<_>>>()
        };
        let condition = |variables: &[Item<'a>]| {
            as_predicate(
                run(&frame.condition, variables, &mut [predicate].into_iter())?[0].tensor()?,
            )
        };
        let body = |variables: &[Item<'a>]| {
            run(&frame.body, variables, &mut frame.variables.iter().map(|variable| variable.next))
        };
        let initial = frame.variables.iter().map(|variable| self.item(variable.initial));
        let parts = LoopParts { condition: &condition, body: &body };
        let last = self.importer.run_loop(initial.collect::<Result<_>>()?, &parts)?;
        let mut exits = frame.exits.iter().map(|&node| Source::Output { node, index: 0 });
        run(&frame.epilogue, &last, &mut exits)
    }
}

fn as_predicate(tensor: Tensor) -> Result<Tensor> {
    let shape = tensor.shape();
    ensure!(shape.element == Pred && shape.count() == 1, "the predicate is {shape}, not pred[]");
    Ok(tensor.reshape(&[]))
}

fn switch<'a>(node: &Node<'a>, guard: Guard<'a>) -> Result<Outputs<'a>> {
    let (item, predicate) = (node.item(0)?.clone(), as_predicate(node.input(1)?)?);
    Ok(match known_int(predicate) {
        Some(0) => Outputs::new(guard, vec![item, Item::Dead]),
        Some(_) => Outputs::new(guard, vec![Item::Dead, item]),
        None => Outputs { guard, items: vec![item.clone(), item], switch: Some(predicate) },
    })
}

fn select<'a>(test: Tensor<'a>, if_true: &Item<'a>, if_false: &Item<'a>) -> Item<'a> {
    let join = Join::new(&[if_true.clone(), if_false.clone()]);
    let pairs = join.leaves[0].iter().zip(&join.leaves[1]);
    join.finish(&mut pairs.map(|(&if_true, &if_false)| test.select(if_true, if_false)))
}
