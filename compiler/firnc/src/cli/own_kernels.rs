//! The flags by which users bring kernels and schedules of their own.

use crate::Compiler;
use crate::custom::Declaration;
use crate::files::read_text;
use firnc_base::{Context, Result, error};
use firnc_lower::Schedules;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(rename_all = "snake_case", next_help_heading = "Your own kernels")]
pub(super) struct OwnKernels {
    /// The code of a custom call, an op type, a node or an `extern`: .hlo, .loops, .c, .ll or .bc
    #[arg(long, value_name = "TARGET=FILE", value_parser = pair)]
    custom_kernel: Vec<(String, String)>,
    /// Use this file, such as an edited one from `firnc extract`, in place of a generated kernel
    #[arg(long, value_name = "NAME=FILE", value_parser = pair)]
    replace_kernel: Vec<(String, String)>,
    /// The function and the shapes of a C or LLVM IR kernel, as in `Swish=swish(f32[8]) -> f32[8]`
    #[arg(long, value_name = "TARGET=DECLARATION", value_parser = pair)]
    declare_kernel: Vec<(String, String)>,
    /// Lines of `NAME: SCHEDULE`, as `firnc kernels` prints and `firnc tune` writes them
    #[arg(long, value_name = "FILE")]
    pub schedule: Option<PathBuf>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, value)| !name.is_empty() && !value.is_empty());
    pair.map(|(name, value)| (name.into(), value.into())).ok_or("expected a name, `=` and a value")
}

impl OwnKernels {
    pub(super) fn give_to(&self, compiler: &mut Compiler) -> Result<()> {
        let Compiler { machine, options, user_kernels, .. } = compiler;
        let mut declared = BTreeMap::new();
        for (target, text) in &self.declare_kernel {
            declared.insert(target, text.parse::<Declaration>().at(|| "--declare_kernel")?);
        }
        for (target, file) in &self.custom_kernel {
            user_kernels.supply(target, Path::new(file), declared.remove(target), machine)?;
        }
        for (name, file) in &self.replace_kernel {
            user_kernels.add_replacement(name, Path::new(file), declared.remove(name), machine)?;
        }
        if let Some(target) = declared.keys().next() {
            return Err(error!("`{target}` is declared, but has no kernel")
                .help(format!("add --custom_kernel={target}=FILE")));
        }
        if let Some(path) = &self.schedule {
            options.schedules = Schedules::parse(&path.display().to_string(), &read_text(path)?)?;
        }
        Ok(())
    }
}
