//! Puts a graph's nodes in an order in which they can run, and finds its TF1 loops.
//!
//! A TF1 loop is a *frame*: the nodes downstream of the `Enter`s that name it, as far as their
//! `Exit`s. To its surroundings a frame is one step.

use crate::attr::Attrs;
use crate::graph::{Graph, Source, Vertex};
use firnc_base::{Context, Result, bail, ensure, error};
use firnc_hlo::MAX_NESTING;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub(crate) struct Plan<'a> {
    pub(crate) graph: Graph<'a>,
    pub(crate) steps: Vec<Step>,
    pub(crate) loops: Vec<Loop>,
}

#[derive(Clone, Copy)]
pub(crate) enum Step {
    Node(usize),
    /// A `Switch` on a loop's condition. The loop decides which side runs, so both get the input.
    LoopSwitch(usize),
    /// A position in [`Plan::loops`].
    Loop(usize),
}

#[derive(Default)]
pub(crate) struct Loop {
    pub(crate) name: String,
    /// The `Enter` nodes.
    pub(crate) entries: Vec<usize>,
    pub(crate) variables: Vec<LoopVariable>,
    pub(crate) predicate: Option<Source>,
    pub(crate) exits: Vec<usize>,
    /// What the predicate, the variables' next values and the exits each need.
    pub(crate) condition: Vec<Step>,
    pub(crate) body: Vec<Step>,
    pub(crate) epilogue: Vec<Step>,
}

pub(crate) struct LoopVariable {
    pub(crate) merge: usize,
    pub(crate) initial: Source,
    pub(crate) next: Source,
}

/// The op's name without the prefix that its twin for TF1 variables has.
pub(crate) fn control_op<'a>(vertex: &Vertex<'a>) -> &'a str {
    vertex.def.op.trim_prefix("Ref")
}

impl<'a> Plan<'a> {
    pub(crate) fn new(graph: Graph<'a>) -> Result<Self> {
        let nodes = 0..graph.nodes.len();
        let edges: Vec<_> = nodes.map(|node| forward_edges(&graph, node)).collect();
        let order = sort(&edges).map_err(|node| {
            error!("node `{}` depends on itself", graph.nodes[node].def.name)
                .help("only a `NextIteration` may close a cycle; feed a tensor on it to cut it")
        })?;
        let mut frames = Frames::new(&graph);
        for node in order {
            let placed = frames.place(node, &edges[node]);
            placed.at(|| format!("node `{}`", graph.nodes[node].def.name))?;
        }
        let (steps, loops) = frames.schedule(&edges)?;
        Ok(Self { graph, steps, loops })
    }
}

fn comes_from(graph: &Graph, source: Source, op: &str) -> bool {
    source.node().is_some_and(|node| control_op(&graph.nodes[node]) == op)
}

fn is_loop_switch(graph: &Graph, vertex: &Vertex) -> bool {
    let on_condition = |&input| comes_from(graph, input, "LoopCond");
    control_op(vertex) == "Switch" && vertex.inputs.get(1).is_some_and(on_condition)
}

/// A node's predecessors within one iteration.
fn forward_edges(graph: &Graph, node: usize) -> Vec<usize> {
    let vertex = &graph.nodes[node];
    let ignored = match control_op(vertex) {
        "Merge" => "NextIteration",
        _ if is_loop_switch(graph, vertex) => "LoopCond",
        _ => return vertex.predecessors().collect(),
    };
    vertex.predecessors().filter(|&other| control_op(&graph.nodes[other]) != ignored).collect()
}

/// Sorts topologically, keeping the given order where it can, or finds a unit on a cycle.
fn sort(edges: &[Vec<usize>]) -> Result<Vec<usize>, usize> {
    let mut successors = vec![Vec::new(); edges.len()];
    for (unit, predecessors) in edges.iter().enumerate() {
        predecessors.iter().for_each(|&predecessor| successors[predecessor].push(unit));
    }
    let mut waiting: Vec<_> = edges.iter().map(Vec::len).collect();
    let mut ready: BinaryHeap<_> =
        (0..edges.len()).filter(|&unit| waiting[unit] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(unit)) = ready.pop() {
        for &successor in &successors[unit] {
            waiting[successor] -= 1;
            if waiting[successor] == 0 {
                ready.push(Reverse(successor));
            }
        }
        order.push(unit);
    }

    // Whatever still waits has a predecessor that waits, so a walk back ends up going round.
    let mut seen = FxHashSet::default();
    let mut stuck = waiting.iter().position(|&count| count > 0);
    while let Some(unit) = stuck {
        if !seen.insert(unit) {
            return Err(unit);
        }
        stuck = edges[unit].iter().copied().find(|&other| waiting[other] > 0);
    }
    Ok(order)
}

/// The tree of frames. A *unit* is a node or, numbered after the nodes, a frame.
struct Frames<'g, 'a> {
    graph: &'g Graph<'a>,
    /// The frame around each unit.
    parent: Vec<Option<usize>>,
    /// The frame in which each node's outputs are.
    output_frame: Vec<Option<usize>>,
    by_name: FxHashMap<(Option<usize>, &'a str), usize>,
    loops: Vec<Loop>,
}

impl<'g, 'a> Frames<'g, 'a> {
    fn new(graph: &'g Graph<'a>) -> Self {
        let count = graph.nodes.len();
        Self {
            graph,
            parent: vec![None; count],
            output_frame: vec![None; count],
            by_name: FxHashMap::default(),
            loops: Vec::new(),
        }
    }

    /// A unit and the frames around it, from the inside out.
    fn ancestry(&self, unit: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(unit, |&unit| self.parent[unit])
    }

    fn loop_of(&mut self, frame: Option<usize>) -> Result<&mut Loop> {
        let frame = frame.ok_or_else(|| error!("it belongs in a loop, but no `Enter` leads to it"));
        Ok(&mut self.loops[frame? - self.graph.nodes.len()])
    }

    /// Gives a node its frame, once its predecessors have theirs.
    fn place(&mut self, node: usize, predecessors: &[usize]) -> Result<()> {
        let (graph, vertex) = (self.graph, &self.graph.nodes[node]);
        let frames = predecessors.iter().map(|&other| self.output_frame[other]);
        let frame = frames.clone().max_by_key(|&frame| self.ancestry(frame).count()).flatten();
        let encloses = |outer| self.ancestry(frame).any(|unit| unit == outer);
        ensure!(frames.flatten().all(encloses), "its inputs come from different loops");
        (self.parent[node], self.output_frame[node]) = (frame, frame);

        let is_next = |input| comes_from(graph, input, "NextIteration");
        match (control_op(vertex), &vertex.inputs[..]) {
            ("Enter", _) => self.enter(node)?,
            ("Exit", _) => {
                self.loop_of(frame)?.exits.push(node);
                self.output_frame[node] = frame.and_then(|frame| self.parent[frame]);
            }
            ("LoopCond", _) => {
                self.loop_of(frame)?.predicate = Some(Source::Output { node, index: 0 });
            }
            ("Merge", &[a, b]) if is_next(a) != is_next(b) => {
                let (initial, next) = if is_next(b) { (a, b) } else { (b, a) };
                self.loop_of(frame)?.variables.push(LoopVariable { merge: node, initial, next });
            }
            ("Merge", inputs) if inputs.iter().copied().any(is_next) => {
                bail!("a loop's `Merge` takes one first value and one `NextIteration`")
            }
            _ => {}
        }
        Ok(())
    }

    fn enter(&mut self, node: usize) -> Result<()> {
        let name: &str = Attrs::of(self.graph.nodes[node].def).attr("frame_name")?;
        let outer = self.parent[node];
        let depth = self.ancestry(outer).count();
        ensure!(depth < MAX_NESTING, "loops nest more than {MAX_NESTING} deep");
        let frame = *self.by_name.entry((outer, name)).or_insert_with(|| {
            self.parent.push(outer);
            self.loops.push(Loop { name: name.to_owned(), ..Loop::default() });
            self.parent.len() - 1
        });
        self.output_frame[node] = Some(frame);
        self.loop_of(Some(frame))?.entries.push(node);
        Ok(())
    }

    /// Turns edges between nodes into edges between units of one frame.
    fn lift(&self, edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
        let mut lifted = vec![Vec::new(); self.parent.len()];
        for (node, predecessors) in edges.iter().enumerate() {
            for &predecessor in predecessors {
                let siblings = self.ancestry(Some(node)).find_map(|to| {
                    let mut units = self.ancestry(Some(predecessor));
                    Some((units.find(|&from| self.parent[from] == self.parent[to])?, to))
                });
                if let Some((from, to)) = siblings {
                    lifted[to].push(from);
                }
            }
        }
        lifted
    }

    fn schedule(mut self, edges: &[Vec<usize>]) -> Result<(Vec<Step>, Vec<Loop>)> {
        let (graph, count) = (self.graph, edges.len());
        let edges = self.lift(edges);
        let variables = self.loops.iter().flat_map(|frame| &frame.variables);
        let variables: FxHashSet<_> = variables.map(|variable| variable.merge).collect();
        let order = sort(&edges).map_err(|_| error!("a loop depends on its own result"))?;

        let mut members: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for unit in order.into_iter().filter(|unit| !variables.contains(unit)) {
            members.entry(self.parent[unit]).or_default().push(unit);
        }
        let step = |unit| match graph.nodes.get(unit) {
            None => Step::Loop(unit - count),
            Some(vertex) if is_loop_switch(graph, vertex) => Step::LoopSwitch(unit),
            Some(_) => Step::Node(unit),
        };
        let steps = |frame, is_needed: &dyn Fn(&usize) -> bool| {
            let units = members.get(&frame).into_iter().flatten().copied();
            units.filter(is_needed).map(step).collect::<Vec<_>>()
        };
        for (frame, unit) in self.loops.iter_mut().zip(count..) {
            let steps_to = |roots: Vec<usize>| {
                let needed = reachable(&edges, roots);
                steps(Some(unit), &|unit| needed.contains(unit))
            };
            frame.condition = steps_to(frame.predicate.iter().filter_map(|p| p.node()).collect());
            frame.body = steps_to(frame.variables.iter().filter_map(|v| v.next.node()).collect());
            frame.epilogue = steps_to(frame.exits.clone());
        }
        Ok((steps(None, &|_| true), self.loops))
    }
}

fn reachable(edges: &[Vec<usize>], mut pending: Vec<usize>) -> FxHashSet<usize> {
    let mut seen = FxHashSet::default();
    while let Some(unit) = pending.pop() {
        if seen.insert(unit) {
            pending.extend(&edges[unit]);
        }
    }
    seen
}
