//! Puts users' kernels in place of generated ones. A kernel is cut out of the optimised HLO just as
//! `firnc extract` cuts it, so an extracted file has the right arguments in the right order.

use super::kernel::Kernel;
use super::{Copier, UserKernels};
use crate::kernels::{Path, Piece, cut, find};
use firnc_base::{Result, ensure, error};
use firnc_hlo::{Computation, CustomCall, CustomCallApi, Inst, Op};
use std::collections::{BTreeMap, BTreeSet};

const PROVENANCE: &str = "Computes the nodes: ";

/// A comment for the first line of an extracted kernel. What a kernel of one name takes in depends
/// on the CPU and on the flags, and its shapes alone do not show that.
pub(crate) fn provenance(kernel: &firnc_lower::Kernel) -> String {
    format!("{PROVENANCE}{:?}", kernel.origins)
}

pub(super) fn provenance_in(file: &[u8]) -> Option<String> {
    let line = String::from_utf8_lossy(file.split(|&byte| byte == b'\n').next()?);
    Some(line[line.find(PROVENANCE)?..].trim_end().into())
}

struct Replacer<'a> {
    user: &'a UserKernels,
    pieces: Vec<(Piece<'a>, &'a Kernel)>,
    /// Takes HLO as far as the rest has come.
    optimize: &'a dyn Fn(Computation) -> Result<Computation>,
}

impl UserKernels {
    /// `generated` are the kernels of `entry`.
    pub(crate) fn replace(
        &self,
        entry: &Computation,
        generated: &[firnc_lower::Kernel],
        optimize: &dyn Fn(Computation) -> Result<Computation>,
    ) -> Result<Computation> {
        let old = self.replacements.keys().map(|name| find(generated, name));
        let pieces = cut(entry, old.collect::<Result<Vec<_>>>()?)?;
        let pieces = pieces.into_iter().zip(self.replacements.values()).collect();
        Replacer { user: self, pieces, optimize }.computation(entry, &[])
    }
}

impl Replacer<'_> {
    /// Each new kernel goes where the last instruction of the old one was.
    fn computation(&self, computation: &Computation, path: &Path) -> Result<Computation> {
        let here = self.pieces.iter().filter(|(piece, _)| piece.kernel.region == path);
        let ends = here.clone().map(|it| (it.0.kernel.insts.iter().max().copied(), it));
        let ends = BTreeMap::from_iter(ends);
        let removed = BTreeSet::from_iter(here.flat_map(|(piece, _)| &piece.kernel.insts));

        let (mut copier, mut waiting) = (Copier::default(), Vec::new());
        for inst in computation.insts() {
            let ready = match ends.get(&Some(inst)) {
                Some((piece, kernel)) => {
                    self.call(&mut copier, computation, piece, kernel)?;
                    std::mem::take(&mut waiting)
                }
                None if removed.contains(&inst) => continue,
                None => vec![inst],
            };
            for inst in ready {
                // A reshape of an early result can lie among the old kernel's instructions.
                match computation[inst].operands.iter().all(|it| copier.copies.contains_key(it)) {
                    true => self.copy(&mut copier, computation, inst, path)?,
                    false => waiting.push(inst),
                }
            }
        }
        Ok(copier.finish(computation))
    }

    fn copy(&self, copier: &mut Copier, from: &Computation, inst: Inst, path: &Path) -> Result<()> {
        let (mut op, operands) = (from[inst].op.clone(), copier.find(&from[inst].operands));
        if matches!(op, Op::While { .. } | Op::Conditional { .. }) {
            for (position, region) in op.regions_mut().into_iter().enumerate() {
                *region = self.computation(region, &[path, &[(inst, position)]].concat())?.into();
            }
        }
        let copy = copier.on_behalf_of(&from[inst]).push(op, &operands)?;
        copier.copies.extend(from.values(inst).zip(copier.builder.values(copy)));
        Ok(())
    }

    fn call(
        &self,
        copier: &mut Copier,
        from: &Computation,
        Piece { kernel: old, hlo, .. }: &Piece,
        new: &Kernel,
    ) -> Result<()> {
        if new.provenance.as_ref().is_some_and(|said| *said != provenance(old)) {
            let (file, name, nodes) = (&new.file, &old.name, &old.origins);
            return Err(error!(
                "{file}:1: it computes other nodes than `{name}`, which has {nodes:?}"
            )
            .help("extract it with the same --target_cpu and flags, or delete that line"));
        }
        let is_ready = hlo.inputs.iter().all(|input| copier.copies.contains_key(input));
        ensure!(is_ready, "`{}` cannot be replaced, since it reads its own result", old.name);
        let call = CustomCall {
            target: old.name.clone(),
            api: CustomCallApi::Original,
            opaque: Vec::new(),
            has_side_effect: hlo.computation.has_side_effect(),
            results: hlo.computation.result_shapes(),
        };
        let (operands, caller) = (copier.find(&hlo.inputs), format!("the call of `{}`", old.name));
        let builder = copier.on_behalf_of(&from[old.insts[0]]);
        let results = new.call(builder, &caller, &call, &operands, |body| {
            (self.optimize)(self.user.bind_calls(body, &[])?)
        })?;
        copier.copies.extend(hlo.outputs.iter().copied().zip(results));
        Ok(())
    }
}
