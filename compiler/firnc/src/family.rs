//! Several entries in one object, over one copy of the weights: one for each signature at each batch
//! size. The first is the model as it would be alone, and the others are named after it.

use crate::compiler::Plan;
use crate::input::Input;
use crate::interface::Member;
use crate::model::{Format, Pick};
use crate::{Compiler, ImportOptions, Model};
use firnc_base::{Context, Port, Result, Role, Signature, bail, ensure, error, underscored};
use firnc_lower::Options;
use std::collections::BTreeSet;
use std::path::Path;

/// What joins the first entry.
#[derive(Default)]
pub(crate) struct Family {
    first: Member,
    others: Vec<(Member, Model)>,
}

impl Family {
    /// Gives the first entry's input too. `any_count` asks for the entry that takes any count.
    pub(crate) fn load(
        path: &Path,
        import: &ImportOptions,
        any_count: bool,
        compiler: &mut Compiler,
    ) -> Result<(Input, Self)> {
        let (keys, sizes) = (import.keys(), &import.sizes());
        if Format::of(path, import)? != Format::TensorFlow || (keys.len(), sizes.len()) == (1, 0) {
            return Ok((Input::load(path, import, compiler)?, Self::default()));
        }
        let has_several = keys.len() > 1 || sizes.len() > 1;
        check_flags(import, has_several, compiler)?;
        compiler.options.share_weights = has_several;

        let imported = if any_count { with_probes(sizes) } else { sizes.clone() };
        let mut batches = Vec::from_iter(imported.iter().copied().map(Some));
        batches.resize(batches.len().max(1), None);
        let picks =
            keys.iter().flat_map(|&key| batches.iter().map(move |&rows| Pick { key, rows }));
        let mut models = compiler.load_each(path, import, &Vec::from_iter(picks))?.into_iter();

        let mut members = Vec::new();
        for (position, key) in keys.iter().enumerate() {
            let models = Vec::from_iter(models.by_ref().take(batches.len()));
            let place = || match keys.len() {
                1 => path.display().to_string(),
                _ => format!("{}: signature `{key}`", path.display()),
            };
            let row_bytes = find_rows(&imported, &models, any_count).at(place)?;
            let name = underscored(key);
            let key_suffix = if position == 0 { String::new() } else { format!("_{name}") };
            for (index, model) in models.into_iter().take(sizes.len().max(1)).enumerate() {
                let rows = batches[index];
                let size_suffix = rows.filter(|_| index > 0).map(|rows| format!("_batch{rows}"));
                let (key_suffix, row_bytes) = (key_suffix.clone(), row_bytes.clone());
                let size_suffix = size_suffix.unwrap_or_default();
                members.push((Member { key_suffix, size_suffix, rows, row_bytes }, model));
            }
        }
        let (first, model) = members.remove(0);
        Ok((Input::Hlo(model), Self { first, others: members }))
    }

    /// Takes the other entries as far as loop IR, and adds them to the first's plan.
    pub(crate) fn join(self, plan: &mut Plan, compiler: &Compiler) -> Result<()> {
        plan.member = self.first;
        for (member, model) in self.others {
            let job = compiler.job_with_suffix(&model.module.name, &member.suffix())?;
            let options =
                Options { packed: plan.constants().collect(), ..compiler.options.coarse() };
            let mut other = job.with(options).plan(model)?;
            // Equal weights would be stored once anyway, but this frees the compiler's copies.
            other.versions.iter_mut().for_each(|it| it.share_constants(&plan.versions[0]));
            plan.others.push(Plan { member, ..other });
        }
        Ok(())
    }
}

fn check_flags(import: &ImportOptions, has_several: bool, compiler: &Compiler) -> Result<()> {
    let (keys, sizes) = (import.keys(), import.sizes());
    ensure!(BTreeSet::from_iter(&sizes).len() == sizes.len(), "--batch_sizes has a size twice");
    ensure!(BTreeSet::from_iter(&keys).len() == keys.len(), "--signature_def_key has a key twice");
    ensure!(keys.len() == 1 || import.config.is_none(), "a config cannot serve several signatures");
    ensure!(
        !compiler.flags.xla_hlo_profile,
        "--xla_hlo_profile is for one entry, so it takes one signature and no --batch_sizes"
    );
    ensure!(
        !(has_several && compiler.user_kernels.has_replacements()),
        "--replace_kernel is for one entry, so it takes one signature and one batch size"
    );
    Ok(())
}

/// The analysis compares two sizes above one, so it may need sizes that are not compiled.
fn with_probes(sizes: &[usize]) -> Vec<usize> {
    let Some(&largest) = sizes.iter().max() else { return Vec::new() };
    let missing = 2usize.saturating_sub(sizes.iter().filter(|&&size| size > 1).count());
    sizes.iter().copied().chain((2..).map(|factor| factor * largest).take(missing)).collect()
}

/// [`Member::row_bytes`] of one signature, which `models` are at each of `sizes`.
fn find_rows(sizes: &[usize], models: &[Model], any_count: bool) -> Result<Option<Vec<usize>>> {
    let [first, second, ..] = models else { return Ok(None) };
    if first.signature.arguments == second.signature.arguments {
        return Err(error!("--batch_sizes needs an input whose first dimension is open")
            .help("in a config, give it `dim { size: -1 }`; do not pin it with --feed"));
    }
    if !any_count {
        return Ok(None);
    }
    let refuse = |cause| {
        error!("it cannot be run on any count, since {cause}")
            .help("add --fixed_batches_only to have just the entries for the sizes listed")
    };
    check_independence(sizes, models)
        .and_then(|()| row_bytes(sizes, models))
        .map(Some)
        .map_err(refuse)
}

fn check_independence(sizes: &[usize], models: &[Model]) -> Result<()> {
    let Signature { arguments, results } = &models[0].signature;
    for Port { role, source, .. } in results {
        match *role {
            Role::Update { argument } if arguments[argument].role == Role::RandomState => {
                bail!("it draws random numbers, which depend on how a batch is cut")
            }
            Role::Update { .. } => bail!("it updates the variable `{source}` once for each batch"),
            _ => {}
        }
    }
    let entries = sizes.iter().copied().zip(models.iter().map(|model| &model.module.entry));
    firnc_optimize::check_rows(&Vec::from_iter(entries.filter(|&(rows, _)| rows > 1)))
}

fn row_bytes(sizes: &[usize], models: &[Model]) -> Result<Vec<usize>> {
    let ports =
        |Model { signature, .. }: &Model| [&signature.arguments[..], &signature.results].concat();
    let ports = Vec::from_iter(models.iter().map(ports));
    let of_port = |(index, first): (usize, &Port)| {
        let mut all = ports.iter().map(|ports| ports[index].shape.bytes());
        if all.clone().all(|bytes| bytes == first.shape.bytes()) {
            return Ok(0);
        }
        let row = first.shape.bytes() / sizes[0];
        let is_even = sizes.iter().all(|rows| all.next() == Some(rows * row));
        ensure!(is_even, "the size of `{}` is not in proportion to the batch", first.source);
        Ok(row)
    };
    ports[0].iter().enumerate().map(of_port).collect()
}
