//! The page that shows each kernel at every stage. The page draws itself from this data.

use crate::Model;
use crate::kernels::{Facts, Timing, cut, passed_in};
use crate::text::{Detail, Text};
use firnc_base::Result;
use firnc_hlo::{Computation, Inst, Op, Value};
use firnc_llvm::Listing;
use firnc_loops as loops;
use firnc_lower::RegionStep;
use firnc_lower::{Kernel, Lowered};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Serialize)]
pub(crate) struct Report {
    name: String,
    signature: [Vec<String>; 2],
    kernels: Vec<Row>,
    /// By name. Kernels that do the same share one.
    functions: BTreeMap<String, Code>,
    buffers: Vec<Buffer>,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    facts: Facts,
    /// How many loops and branches it is inside.
    depth: usize,
    /// The kernels whose results it reads.
    producers: Sources,
    hlo: String,
    function: String,
    timing: Option<Timing>,
}

#[derive(Default, Serialize)]
struct Code {
    loops: String,
    llvm: String,
    assembly: String,
}

#[derive(Serialize)]
struct Buffer {
    name: String,
    offset: usize,
    bytes: usize,
    live: [usize; 2],
}

type Sources = BTreeSet<usize>;

impl Report {
    pub(super) fn new(
        model: &Model,
        Lowered { module, kernels, buffers, .. }: &Lowered,
    ) -> Result<Self> {
        let mut callees = Vec::new();
        module.entry().body.walk(&mut |instruction| {
            if let loops::Op::Call { function, .. } = instruction.op {
                callees.push(&module.functions[function]);
            }
        });
        let texts = module.functions.iter().zip(module.function_texts());
        let functions = texts
            .map(|(function, loops)| (function.name.clone(), Code { loops, ..Code::default() }));
        let functions = functions.take(module.functions.len() - 1).collect();

        let entry = &model.module.entry;
        let rows =
            cut(entry, kernels)?.into_iter().zip(callees).zip(Flow::producers(entry, kernels));
        let rows = rows.map(|((piece, function), producers)| Row {
            facts: piece.facts(),
            depth: piece.kernel.region.len(),
            producers,
            hlo: piece.model().module.text(Detail::BRIEF).to_string(),
            function: function.name.clone(),
            timing: None,
        });
        let buffers = buffers.iter().map(|buffer| Buffer {
            name: buffer.name.clone(),
            offset: buffer.offset,
            bytes: buffer.bytes,
            live: [*buffer.live.start(), buffer.live.end() + 1],
        });
        let ports = [&model.signature.arguments, &model.signature.results];
        Ok(Self {
            name: model.module.name.clone(),
            signature: ports.map(|ports| ports.iter().map(|port| port.shape.to_string()).collect()),
            kernels: rows.collect(),
            functions,
            buffers: buffers.collect(),
        })
    }

    pub(crate) fn add_listings(&mut self, listings: Vec<Listing>) {
        for Listing { name, ir, assembly } in listings {
            if let Some(code) = self.functions.get_mut(&name) {
                (code.llvm, code.assembly) = (ir, assembly);
            }
        }
    }

    pub(crate) fn add_timings(&mut self, timings: &[Timing]) {
        for (row, timing) in self.kernels.iter_mut().zip(timings) {
            row.timing = Some(timing.clone());
        }
    }

    pub(super) fn html(&self) -> String {
        // With no `<` in it, nothing in the data can end the element that holds it.
        let data = serde_json::to_string(self).expect("a report is plain data");
        let context = serde_json::json!({ "data": data.replace('<', "\\u003c") });
        firnc_templates::render("report.html.jinja", context)
    }
}

/// Follows values from kernel to kernel, through views, loops and branches.
struct Flow<'a> {
    owners: HashMap<(&'a [RegionStep], Inst), usize>,
    producers: Vec<Sources>,
}

impl<'a> Flow<'a> {
    fn producers(entry: &Computation, kernels: &'a [Kernel]) -> Vec<Sources> {
        let owned = kernels.iter().enumerate().flat_map(|(index, kernel)| {
            kernel.insts.iter().map(move |&inst| ((&kernel.region[..], inst), index))
        });
        let mut flow =
            Self { owners: owned.collect(), producers: vec![Sources::new(); kernels.len()] };
        flow.through(entry, &[], &[]);
        flow.producers
    }

    /// From the kernels behind each argument of a computation to those behind each result.
    fn through(
        &mut self,
        body: &Computation,
        path: &[RegionStep],
        arguments: &[Sources],
    ) -> Vec<Sources> {
        let mut sources: HashMap<_, _> = body.parameters().zip(arguments.iter().cloned()).collect();
        let of = |sources: &HashMap<Value, Sources>, values: &[Value]| {
            Vec::from_iter(
                values.iter().map(|value| sources.get(value).cloned().unwrap_or_default()),
            )
        };
        for inst in body.insts() {
            let read = Sources::from_iter(of(&sources, &body[inst].operands).into_iter().flatten());
            if let Some(&kernel) = self.owners.get(&(path, inst)) {
                self.producers[kernel].extend(read.iter().filter(|&&other| other != kernel));
                sources.extend(body.values(inst).map(|value| (value, Sources::from([kernel]))));
                continue;
            }
            let op = &body[inst].op;
            if !matches!(op, Op::While { .. } | Op::Conditional { .. }) {
                body.values(inst).for_each(|value| sources.entry(value).or_default().extend(&read));
                continue;
            }
            let passed = of(&sources, passed_in(body, inst));
            for (index, region) in op.regions().into_iter().enumerate() {
                let results = self.through(region, &[path, &[(inst, index)]].concat(), &passed);
                if index > 0 || matches!(op, Op::Conditional { .. }) {
                    for (value, behind) in body.values(inst).zip(results) {
                        sources.entry(value).or_default().extend(behind);
                    }
                }
            }
        }
        of(&sources, body.results())
    }
}
