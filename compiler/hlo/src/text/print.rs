//! The printer. Where XLA has room for only one value, any other number of them go in a tuple.

use super::names::{API_VERSIONS, GATHER, IndexingNames, SCATTER};
use crate::infer::list;
use crate::{Computation, CustomCall, IndexingDims, Inst, Module, Op, PadDim, Value, WindowDim};
use firnc_base::Quoted;
use itertools::join;
use rustc_hash::{FxHashMap, FxHashSet};
use std::fmt::{self, Display, Formatter};

#[derive(Clone, Copy, Debug)]
pub struct PrintOptions {
    /// Without it, a constant of more than ten elements is `{...}` and the text cannot be read back.
    pub large_constants: bool,
    /// Whether origins are printed, as `metadata={op_name="..."}`.
    pub metadata: bool,
}

impl Default for PrintOptions {
    fn default() -> Self {
        Self { large_constants: true, metadata: true }
    }
}

/// XLA's bound, so that dumps look like its own.
const SMALL_CONSTANT: usize = 10;

impl Module {
    /// The text, which is written as it is made.
    pub fn display(&self, options: PrintOptions) -> impl Display {
        fmt::from_fn(move |f| {
            writeln!(f, "HloModule {}\n", identifier(&self.name))?;
            self.entry.display(options).fmt(f)
        })
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.display(PrintOptions::default()).fmt(f)
    }
}

impl Computation {
    /// The text of the regions, and then of this as the entry.
    pub fn display(&self, options: PrintOptions) -> impl Display {
        fmt::from_fn(move |f| {
            let mut printer = Printer { f, options, count: 0, shared: FxHashMap::default() };
            printer.computation(self, "ENTRY %main", false)
        })
    }

    /// An instruction's name in the text, without the `%`.
    pub fn name(&self, inst: Inst) -> String {
        format!("{}.{}", self[inst].op.name(), inst.index())
    }

    fn value_name(&self, value: Value) -> String {
        match self[value.inst].shapes.len() {
            1 => format!("%{}", self.name(value.inst)),
            _ => format!("%{}.{}", self.name(value.inst), value.result),
        }
    }

    fn value_names(&self, values: &[Value]) -> Vec<String> {
        values.iter().map(|&value| self.value_name(value)).collect()
    }
}

impl Display for Computation {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.display(PrintOptions::default()).fmt(f)
    }
}

fn identifier(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c), "_");
    if name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        name
    } else {
        format!("_{name}")
    }
}

fn braces(dims: &[usize]) -> String {
    format!("{{{}}}", join(dims, ","))
}

struct Printer<'a, 'f, 'm> {
    f: &'a mut Formatter<'f>,
    options: PrintOptions,
    /// How many regions have been named.
    count: usize,
    /// The names of the regions on scalars, of which equal ones are printed once.
    shared: FxHashMap<&'m Computation, String>,
}

impl<'m> Printer<'_, '_, 'm> {
    /// Prints the regions of `op`, and gives their names.
    fn regions(&mut self, op: &'m Op) -> Result<Vec<String>, fmt::Error> {
        let mut names = Vec::new();
        for (index, region) in op.regions().into_iter().enumerate() {
            let (role, is_on_scalars) = match op {
                Op::While { .. } => (["condition", "body"][index], false),
                Op::Conditional { .. } => ("branch", false),
                Op::Fusion(_) => ("fused_computation", false),
                Op::Sort { .. } => ("comparator", true),
                _ => (region.as_binary().map_or("combiner", |op| op.name()), true),
            };
            if let Some(name) = is_on_scalars.then(|| self.shared.get(&**region)).flatten() {
                names.push(name.clone());
                continue;
            }
            let name = format!("%{role}_{}", self.count);
            self.count += 1;
            // XLA gives each region of a loop or a conditional exactly one parameter.
            self.computation(region, &name, op.is_control_flow())?;
            writeln!(self.f)?;
            if is_on_scalars {
                self.shared.insert(region, name.clone());
            }
            names.push(name);
        }
        Ok(names)
    }

    fn computation(&mut self, c: &'m Computation, title: &str, packs: bool) -> fmt::Result {
        let regions = c.instructions.iter().map(|instruction| self.regions(&instruction.op));
        let regions: Vec<_> = regions.collect::<Result<_, _>>()?;
        writeln!(self.f, "{title} {{")?;
        let parameters = c.parameter_shapes();
        let packs = packs && parameters.len() != 1;
        if packs {
            writeln!(self.f, "  %parameters = {} parameter(0)", list(&parameters))?;
        }
        let operands = c.instructions.iter().flat_map(|instruction| &instruction.operands);
        let used: FxHashSet<_> = operands.chain(c.results()).collect();
        for (inst, regions) in c.insts().zip(regions) {
            self.instruction(c, inst, &regions, packs)?;
            let is_tuple = c[inst].shapes.len() != 1;
            for value in c.values(inst).filter(|value| is_tuple && used.contains(value)) {
                self.define(c, value)?;
                writeln!(self.f, "get-tuple-element(%{}), index={}", c.name(inst), value.result)?;
            }
        }
        if c.results().len() != 1 {
            let (shapes, names) = (list(&c.result_shapes()), list(&c.value_names(c.results())));
            writeln!(self.f, "  ROOT %results = {shapes} tuple{names}")?;
        }
        writeln!(self.f, "}}")
    }

    /// Starts the line that makes `value`.
    fn define(&mut self, c: &Computation, value: Value) -> fmt::Result {
        let root = if c.results() == [value] { "ROOT " } else { "" };
        write!(self.f, "  {root}{} = {} ", c.value_name(value), c.shape(value))
    }

    /// The names of an instruction's operands. It first prints the tuple of them, if one is needed.
    fn operands(&mut self, c: &Computation, inst: Inst) -> Result<Vec<String>, fmt::Error> {
        let (op, values) = (&c[inst].op, &c[inst].operands[..]);
        let (selector, values, copies) = match op {
            Op::While { .. } => (&values[..0], values, 1),
            Op::Conditional { branches } => (&values[..1], &values[1..], branches.len()),
            _ => return Ok(c.value_names(values)),
        };
        let mut names = c.value_names(values);
        if values.len() != 1 {
            let name = format!("%{}.operands", c.name(inst));
            let shapes = list(&c.shapes(values.iter().copied()));
            writeln!(self.f, "  {name} = {shapes} tuple{}", list(&names))?;
            names = vec![name];
        }
        Ok([c.value_names(selector), vec![names.remove(0); copies]].concat())
    }

    fn instruction(
        &mut self,
        c: &Computation,
        inst: Inst,
        regions: &[String],
        packs: bool,
    ) -> fmt::Result {
        let (instruction, operands) = (&c[inst], self.operands(c, inst)?);
        match instruction.shapes.len() {
            1 => self.define(c, inst.value(0))?,
            _ => write!(self.f, "  %{} = {} ", c.name(inst), list(&instruction.shapes))?,
        }
        match &instruction.op {
            Op::Parameter { index, .. } if packs => {
                write!(self.f, "get-tuple-element(%parameters), index={index}")?
            }
            Op::Parameter { index, .. } => write!(self.f, "parameter({index})")?,
            Op::Constant(literal) => {
                match self.options.large_constants || literal.shape().count() <= SMALL_CONSTANT {
                    true => write!(self.f, "constant({literal})")?,
                    false => write!(self.f, "constant({{...}})")?,
                }
            }
            op => write!(self.f, "{}{}", op.name(), list(&operands))?,
        }
        for (name, value) in attributes(c, inst, regions) {
            write!(self.f, ", {name}={value}")?;
        }
        if let Some(origin) = instruction.origin.as_ref().filter(|_| self.options.metadata) {
            write!(self.f, ", metadata={{op_name={}}}", Quoted(origin.as_bytes()))?;
        }
        writeln!(self.f)
    }
}

type Attributes = Vec<(&'static str, String)>;

fn attributes(c: &Computation, inst: Inst, regions: &[String]) -> Attributes {
    let dimensions = |dims: &[usize]| ("dimensions", braces(dims));
    let to_apply = || ("to_apply", regions[0].clone());
    let indexing = |names: &IndexingNames, dims: &IndexingDims| {
        vec![
            (names.window, braces(&dims.window)),
            (names.collapsed, braces(&dims.collapsed)),
            (names.indexed, braces(&dims.indexed)),
            ("index_vector_dim", (c.shape(c[inst].operands[1]).rank() - 1).to_string()),
        ]
    };
    match &c[inst].op {
        Op::Iota { dim, .. } => vec![("iota_dimension", dim.to_string())],
        Op::Compare(comparison) => vec![("direction", comparison.to_string())],
        Op::Broadcast { mapping: dims, .. }
        | Op::Transpose { permutation: dims }
        | Op::Reverse { dims } => vec![dimensions(dims)],
        Op::Slice(dims) => {
            let ranges = dims.iter().map(|dim| match dim.stride {
                1 => format!("[{}:{}]", dim.start, dim.limit),
                stride => format!("[{}:{}:{stride}]", dim.start, dim.limit),
            });
            vec![("slice", format!("{{{}}}", join(ranges, ", ")))]
        }
        Op::Pad(dims) if !dims.is_empty() => vec![("padding", padding(dims))],
        Op::Concatenate { dim } => vec![dimensions(&[*dim])],
        Op::DynamicSlice { sizes } => vec![("dynamic_slice_sizes", braces(sizes))],
        Op::Gather { dims, slice_sizes } => {
            [indexing(&GATHER, dims), vec![("slice_sizes", braces(slice_sizes))]].concat()
        }
        Op::Scatter { dims, .. } => [indexing(&SCATTER, dims), vec![to_apply()]].concat(),
        Op::Dot(dims) => {
            let all = [
                ("lhs_batch_dims", &dims.lhs_batch),
                ("lhs_contracting_dims", &dims.lhs_contracting),
                ("rhs_batch_dims", &dims.rhs_batch),
                ("rhs_contracting_dims", &dims.rhs_contracting),
            ];
            all.iter().filter(|(_, dims)| !dims.is_empty()).map(|&(n, d)| (n, braces(d))).collect()
        }
        Op::Convolution(details) => {
            let space = join(0..details.window.len(), "");
            let labels = format!("b{space}f_{space}io->b{space}f");
            let mut all = vec![("window", window(&details.window)), ("dim_labels", labels)];
            if details.feature_groups != 1 {
                all.push(("feature_group_count", details.feature_groups.to_string()));
            }
            all
        }
        Op::Reduce { dims, .. } => vec![dimensions(dims), to_apply()],
        Op::ReduceWindow { window: dims, .. } => vec![("window", window(dims)), to_apply()],
        Op::Sort { dim, .. } => vec![dimensions(&[*dim]), ("is_stable", "true".into()), to_apply()],
        Op::TopK { k, largest } => vec![("k", k.to_string()), ("largest", largest.to_string())],
        Op::While { .. } => vec![("condition", regions[0].clone()), ("body", regions[1].clone())],
        Op::Conditional { .. } => {
            vec![("branch_computations", format!("{{{}}}", regions.join(", ")))]
        }
        Op::Fusion(_) => vec![("kind", "kLoop".into()), ("calls", regions[0].clone())],
        Op::CustomCall(call) => custom_call(call),
        _ => Vec::new(),
    }
}

fn padding(dims: &[PadDim]) -> String {
    let has_interior = dims.iter().any(|dim| dim.interior != 0);
    let amounts = |dim: &PadDim| {
        join(&[dim.low, dim.high, dim.interior][..2 + usize::from(has_interior)], "_")
    };
    join(dims.iter().map(amounts), "x")
}

fn window(dims: &[WindowDim]) -> String {
    let field = |name: &str, default: &str, of: fn(&WindowDim) -> String| {
        let is_needed = dims.iter().any(|dim| of(dim) != default);
        is_needed.then(|| format!("{name}={}", join(dims.iter().map(of), "x")))
    };
    let fields = [
        field("size", "", |dim| dim.size.to_string()),
        field("stride", "1", |dim| dim.stride.to_string()),
        field("pad", "0_0", |dim| format!("{}_{}", dim.low, dim.high)),
        field("lhs_dilate", "1", |dim| dim.base_dilation.to_string()),
        field("rhs_dilate", "1", |dim| dim.dilation.to_string()),
    ];
    format!("{{{}}}", join(fields.into_iter().flatten(), " "))
}

fn custom_call(call: &CustomCall) -> Attributes {
    let mut all = vec![("custom_call_target", Quoted(call.target.as_bytes()).to_string())];
    if call.has_side_effect {
        all.push(("custom_call_has_side_effect", "true".into()));
    }
    let versions = API_VERSIONS.iter().filter(|(api, _)| *api == call.api);
    all.extend(versions.map(|(_, name)| ("api_version", name.to_string())));
    if !call.opaque.is_empty() {
        all.push(("backend_config", Quoted(&call.opaque).to_string()));
    }
    all
}
