//! Puts users' kernels in place of generated ones. A kernel is cut out of the optimised HLO just as
//! `firnc extract` cuts it, so an extracted file has the right arguments in the right order.

use super::UserKernels;
use super::kernel::Kernel;
use super::provenance::provenance;
use crate::kernels::{Piece, cut, find};
use firnc_base::{Result, ensure, error};
use firnc_hlo::{Builder, Computation, CustomCall, CustomCallApi, Inst, Rebuild, Value};
use firnc_lower::RegionStep;
use std::collections::{BTreeMap, BTreeSet};

/// Takes HLO as far as the rest has come.
type Optimize<'a> = &'a dyn Fn(Computation) -> Result<Computation>;

struct Replacer<'a> {
    user: &'a UserKernels,
    pieces: Vec<(Piece<'a>, &'a Kernel)>,
    optimize: Optimize<'a>,
}

impl UserKernels {
    /// `generated` are the kernels of `entry`.
    pub(crate) fn replace(
        &self,
        entry: &Computation,
        generated: &[firnc_lower::Kernel],
        optimize: Optimize,
    ) -> Result<Computation> {
        let old = self.replacements.keys().map(|name| find(generated, name));
        let pieces = cut(entry, old.collect::<Result<Vec<_>>>()?)?;
        let pieces = pieces.into_iter().zip(self.replacements.values()).collect();
        Replacer { user: self, pieces, optimize }.computation(entry, &[])
    }

    /// The kernel that replaces `piece`, if any does, with the same arguments and results.
    pub(crate) fn replacement(
        &self,
        piece: &Piece,
        optimize: Optimize,
    ) -> Result<Option<Computation>> {
        let Some(new) = self.replacements.get(&piece.kernel.name) else { return Ok(None) };
        let (mut builder, shapes) = (Builder::new(), piece.hlo.computation.parameter_shapes());
        let operands = Vec::from_iter(shapes.into_iter().map(|shape| builder.parameter(shape)));
        let results = self.call_instead(&mut builder, piece, new, &operands, optimize)?;
        Ok(Some(builder.finish(results)))
    }

    fn call_instead(
        &self,
        builder: &mut Builder,
        Piece { kernel: old, hlo, .. }: &Piece,
        new: &Kernel,
        operands: &[Value],
        optimize: Optimize,
    ) -> Result<Vec<Value>> {
        let call = CustomCall {
            target: old.name.clone(),
            api: CustomCallApi::Original,
            opaque: Vec::new(),
            has_side_effect: hlo.computation.has_side_effect(),
            results: hlo.computation.result_shapes(),
        };
        let caller = format!("the call of `{}`", old.name);
        new.call(builder, &caller, &call, operands, |body| optimize(self.bind_calls(body, &[])?))
    }
}

impl Replacer<'_> {
    /// Each new kernel goes where the last instruction of the old one was.
    fn computation(&self, computation: &Computation, path: &[RegionStep]) -> Result<Computation> {
        let here = self.pieces.iter().filter(|(piece, _)| piece.kernel.region == path);
        let ends = here.clone().map(|it| (it.0.kernel.insts.iter().max().copied(), it));
        let ends = BTreeMap::from_iter(ends);
        let removed = BTreeSet::from_iter(here.flat_map(|(piece, _)| &piece.kernel.insts));

        let (mut rebuild, mut waiting) = (Rebuild::new(computation), Vec::new());
        for inst in computation.insts() {
            let ready = match ends.get(&Some(inst)) {
                Some((piece, kernel)) => {
                    self.call(&mut rebuild, piece, kernel)?;
                    std::mem::take(&mut waiting)
                }
                None if removed.contains(&inst) => continue,
                None => vec![inst],
            };
            for inst in ready {
                // A reshape of an early result can lie among the old kernel's instructions.
                match rebuild.has(&computation[inst].operands) {
                    true => self.keep(&mut rebuild, inst, path)?,
                    false => waiting.push(inst),
                }
            }
        }
        Ok(rebuild.finish())
    }

    fn keep(&self, rebuild: &mut Rebuild, inst: Inst, path: &[RegionStep]) -> Result<()> {
        let mut position = 0;
        rebuild.keep(inst, |region| {
            position += 1;
            self.computation(region, &[path, &[(inst, position - 1)]].concat())
        })
    }

    fn call(&self, rebuild: &mut Rebuild, piece: &Piece, new: &Kernel) -> Result<()> {
        let Piece { kernel: old, hlo, .. } = piece;
        if new.provenance.as_ref().is_some_and(|said| *said != provenance(old)) {
            let (file, name, nodes) = (&new.file, &old.name, &old.origins);
            return Err(error!(
                "{file}:1: it computes other nodes than `{name}`, which has {nodes:?}"
            )
            .help("extract it with the same --target_cpu and flags, or delete that line"));
        }
        let is_ready = rebuild.has(&hlo.inputs);
        ensure!(is_ready, "`{}` cannot be replaced, since it reads its own result", old.name);
        let operands = rebuild.map(&hlo.inputs);
        let builder = rebuild.on_behalf_of(old.insts[0]);
        let results = self.user.call_instead(builder, piece, new, &operands, self.optimize)?;
        rebuild.define(hlo.outputs.iter().copied(), results);
        Ok(())
    }
}
