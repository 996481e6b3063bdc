//! The machine that code is generated for: a triple, and a CPU for each version of the code.

mod catalog;
pub(crate) mod cpuid;
mod describe;
mod tested;
mod triple;

pub use tested::{TESTED_TARGETS, TestedTarget};
pub(crate) use triple::{Architecture, Triple};

use catalog::Catalog;
use firnc_base::{Result, Target, bail, ensure, error};
use inkwell::targets::TargetMachine;
use std::{cmp::Reverse, collections::BTreeSet};

/// The default x86-64 object has code for these too, if the model gains from their spare adders or
/// their products of bytes.
const EXTRA_CPUS: [&str; 3] = ["znver5", "znver3", "cascadelake"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    pub(crate) triple: Triple,
    /// The most capable first. Only x86-64 can have several.
    pub(crate) cpus: Vec<Cpu>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cpu {
    /// Decides which instructions may be used.
    pub(crate) name: String,
    /// Decides which are preferred.
    pub(crate) tune: String,
    /// Changes to what `name` implies, such as `+avx2,-fma`.
    pub(crate) features: String,
    enabled: BTreeSet<String>,
    /// Whether its version is left out if the next one has the same kernels.
    pub(crate) is_extra: bool,
}

impl Machine {
    /// Takes the values of `--target_triple`, `--target_cpu` and `--target_features`, any of which
    /// may be empty. `cpus` is a list of names, among which `native` is the host's.
    pub fn new(triple: &str, cpus: &str, features: &str) -> Result<Self> {
        let host = Triple::host();
        let triple = Triple::parse(if triple.is_empty() { &host } else { triple })?;
        let catalog = Catalog::read(&triple.name, "", "");
        list(features).try_for_each(|feature| check_feature(&triple, &catalog, feature))?;

        let mut names: Vec<_> = list(cpus).collect();
        let is_default = names.is_empty();
        if is_default {
            names = default_cpus(&triple, list(features).next().is_some());
        }
        ensure!(
            names.len() == 1 || triple.architecture == Architecture::X86_64,
            "only x86-64 code can pick among several CPUs at run time; name one for `{}`",
            triple.name
        );
        let cpus = names.into_iter().map(|name| Cpu::new(&triple, &catalog, name, features));
        let mut cpus = cpus.collect::<Result<Vec<_>>>()?;
        cpus.iter_mut()
            .for_each(|cpu| cpu.is_extra = is_default && EXTRA_CPUS.contains(&&*cpu.name));
        cpus.sort_by_key(|cpu| (Reverse(cpu.capability(&triple)), cpu.tune.clone()));
        cpus.dedup_by(|a, b| a.tune == b.tune);
        Ok(Self { triple, cpus })
    }

    /// The machine that this process runs on, with all its features.
    pub fn host() -> Self {
        Self::new("", "native", "").expect("firnc runs only on machines that it compiles for")
    }

    /// Any 64-bit machine. Its IR has no triple, data layout, CPU or target intrinsic.
    pub fn portable() -> Self {
        Self { triple: Triple::portable(), cpus: vec![Cpu::default()] }
    }

    pub fn triple(&self) -> &str {
        &self.triple.name
    }

    /// The name of each version's CPU, in the order of [`Self::targets`].
    pub fn cpus(&self) -> Vec<&str> {
        self.cpus.iter().map(|cpu| cpu.tune.as_str()).collect()
    }

    /// One for each version of the code, the most capable first.
    pub fn targets(&self) -> Vec<Target> {
        self.cpus.iter().map(|cpu| self.target_of(cpu)).collect()
    }

    /// The most capable version's.
    pub fn target(&self) -> Target {
        self.target_of(&self.cpus[0])
    }

    pub(crate) fn target_of(&self, cpu: &Cpu) -> Target {
        describe::target(&self.triple, cpu)
    }

    /// The CPU for code that all versions share.
    pub(crate) fn least_cpu(&self) -> &Cpu {
        self.cpus.last().expect("a machine has a CPU")
    }

    /// The CPU for code that runs before any check.
    pub(crate) fn baseline_cpu(&self) -> Cpu {
        match self.triple.architecture {
            Architecture::X86_64 => {
                Cpu { name: "x86-64".into(), tune: "generic".into(), ..Cpu::default() }
            }
            _ => self.least_cpu().clone(),
        }
    }

    /// Makes Clang compile code that every version can call.
    pub fn clang_flags(&self) -> Vec<String> {
        let (triple, cpu) = (&self.triple, self.least_cpu());
        let key = if triple.architecture == Architecture::X86_64 { "arch" } else { "cpu" };
        let mut flags = vec![format!("--target={}", triple.name), format!("-m{key}={}", cpu.name)];
        flags.extend(self.abi().map(|abi| format!("-mabi={abi}")));
        if triple.name != Self::host().triple.name {
            // Or Clang's own <stdint.h> would go on to include this machine's.
            flags.extend(["-ffreestanding", "-fbuiltin"].map(String::from));
        }
        let features =
            list(&cpu.features).flat_map(|it| ["-Xclang", "-target-feature", "-Xclang", it]);
        flags.extend(features.map(String::from));
        flags
    }

    /// The bits of a vector register that the stated stack allows for, where the CPU decides their
    /// number. It is 1024, unless the features ask for more.
    pub(crate) fn longest_scalable_vector(&self) -> Option<usize> {
        let cpu = self.least_cpu();
        let promised = (11..=16).map(|power| 1 << power).rfind(|n| cpu.has(&format!("zvl{n}b")));
        cpu.has("zve32x").then_some(promised.unwrap_or(1024))
    }

    /// The calling convention, where the triple does not imply it.
    pub(crate) fn abi(&self) -> Option<&'static str> {
        let riscv = self.triple.architecture == Architecture::RiscV64;
        riscv.then(|| if self.least_cpu().has("d") { "lp64d" } else { "lp64" })
    }
}

impl Cpu {
    fn new(triple: &Triple, catalog: &Catalog, name: &str, requested: &str) -> Result<Self> {
        let (tune, host_features) = match name {
            "native" => host_cpu(triple, catalog)?,
            _ => (name.to_string(), Vec::new()),
        };
        if !catalog.cpus.contains(&tune) {
            let known = catalog.cpus.iter().map(String::as_str).chain(["native"]);
            let error = error!("unknown CPU `{}` for `{}`", name.escape_debug(), triple.name);
            let all = format!("`llc-22 -mtriple={} -mcpu=help` lists them", triple.name);
            return Err(error.help(all).suggest(name, known));
        }
        // AArch64 code cannot ask what its CPU has, and kernels need nothing beyond NEON. So the
        // name only tunes, and the code runs everywhere.
        let only_tunes = triple.architecture == Architecture::AArch64;
        let name = if only_tunes { "generic".to_string() } else { tune.clone() };
        let features: Vec<_> = (list(default_features(triple, &name)))
            .chain(host_features.iter().map(String::as_str).filter(|_| !only_tunes))
            .chain(list(requested))
            .collect();
        let features = features.join(",");
        let enabled = Catalog::read(&triple.name, &name, &features).enabled;
        let cpu = Self { name, tune, features, enabled, is_extra: false };
        match required_features(triple).iter().find(|feature| !cpu.has(feature)) {
            Some(lacking) => bail!("`{}` needs `{lacking}`, which this CPU lacks", triple.name),
            None => Ok(cpu),
        }
    }

    pub(crate) fn has(&self, feature: &str) -> bool {
        self.enabled.contains(feature)
    }

    fn capability(&self, triple: &Triple) -> (usize, usize) {
        (describe::target(triple, self).vector_bytes, cpuid::Needs::of(self).count())
    }
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn check_feature(triple: &Triple, catalog: &Catalog, feature: &str) -> Result<()> {
    let name = feature.trim_prefix(['+', '-']);
    if !catalog.features.iter().any(|known| known == name) {
        let error = error!("unknown feature `{}` for `{}`", name.escape_debug(), triple.name);
        let all = format!("`llc-22 -mtriple={} -mattr=help` lists them", triple.name);
        return Err(error.help(all).suggest(name, catalog.features.iter().map(String::as_str)));
    }
    if name == feature {
        return Err(error!("the feature `{name}` has no sign").help(format!("write `+{name}`")));
    }
    Ok(())
}

/// The host's name, and how its features differ from what that name implies.
fn host_cpu(triple: &Triple, catalog: &Catalog) -> Result<(String, Vec<String>)> {
    if Triple::parse(&Triple::host())?.architecture != triple.architecture {
        let error =
            error!("the CPU `native` is this machine's, which cannot run `{}`", triple.name);
        return Err(error.help("name a CPU, or leave it out"));
    }
    let name = TargetMachine::get_host_cpu_name().to_string();
    let implied = Catalog::read(&triple.name, &name, "").enabled;
    let mut features: Vec<_> = list(&TargetMachine::get_host_cpu_features().to_string())
        .filter(|feature| catalog.features.iter().any(|known| *known == feature[1..]))
        .filter(|feature| feature.starts_with('+') != implied.contains(&feature[1..]))
        .map(String::from)
        .collect();
    features.sort();
    Ok((name, features))
}

fn default_cpus(triple: &Triple, has_features: bool) -> Vec<&'static str> {
    match triple.architecture {
        Architecture::X86_64 if has_features => vec!["x86-64"],
        Architecture::X86_64 => [&EXTRA_CPUS[..], &["x86-64-v4", "x86-64-v3", "x86-64"]].concat(),
        Architecture::Arm if triple.name.contains("v7em") && triple.name.ends_with("hf") => {
            vec!["cortex-m4"]
        }
        Architecture::RiscV64 => vec!["generic-rv64"],
        _ => vec!["generic"],
    }
}

fn default_features(triple: &Triple, cpu: &str) -> &'static str {
    let is_recent = ["armv7", "armv8", "thumbv7"].iter().any(|arm| triple.name.starts_with(arm));
    match triple.architecture {
        Architecture::RiscV64 if cpu.starts_with("generic") => "+m,+a,+f,+d,+c",
        Architecture::Arm if cpu == "generic" && triple.hosted && is_recent => "+neon",
        Architecture::Wasm32 => "+simd128",
        _ => "",
    }
}

/// Without these LLVM aborts.
fn required_features(triple: &Triple) -> &'static [&'static str] {
    match triple.architecture {
        Architecture::X86_64 => &["64bit", "sse2"],
        Architecture::AArch64 => &["fp-armv8"],
        Architecture::Arm if triple.name.ends_with("hf") => &["fpregs"],
        Architecture::RiscV64 => &["64bit"],
        _ => &[],
    }
}
