//! The flags of XLA that firnc has, and the variable `XLA_FLAGS`.

mod syntax;

use crate::files::read_text;
use firnc_base::{Context, Result};
use regex::Regex;
use std::fmt::{self, Display, Formatter};
use std::path::Path;
use syntax::split;

/// What to dump, and which passes to run. Each field is XLA's flag of the same name.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(rename_all = "snake_case", next_help_heading = "Dumps and passes (also in XLA_FLAGS)")]
pub struct XlaFlags {
    /// Write every stage into this folder; `-` is standard output
    #[arg(long, value_name = "DIR")]
    pub xla_dump_to: Option<String>,
    /// Dump every stage as text; the default if no format is chosen
    #[arg(long)]
    pub xla_dump_hlo_as_text: bool,
    /// The same as --xla_dump_hlo_as_text
    #[arg(long)]
    pub xla_dump_hlo_as_long_text: bool,
    /// Dump HLO as a Graphviz graph
    #[arg(long)]
    pub xla_dump_hlo_as_dot: bool,
    /// Dump HLO as XLA's HloProto, into a folder
    #[arg(long)]
    pub xla_dump_hlo_as_proto: bool,
    /// Dump a page that shows each kernel at every stage
    #[arg(long)]
    pub xla_dump_hlo_as_html: bool,
    /// Print weights in HLO and loop IR, so that these dumps can be compiled again
    #[arg(long)]
    pub xla_dump_large_constants: bool,
    /// Start each dump's name with the time, in microseconds
    #[arg(long)]
    pub xla_dump_include_timestamp: bool,
    /// Dump only if the module's name matches
    #[arg(long, value_name = "REGEX")]
    pub xla_dump_hlo_module_re: Option<Regex>,
    /// Also dump around the passes that match; `.*` means those that change something
    #[arg(long, value_name = "REGEX")]
    pub xla_dump_hlo_pass_re: Option<Regex>,
    /// Dump passes only in the pipelines that match
    #[arg(long, value_name = "REGEX")]
    pub xla_dump_hlo_pipeline_re: Option<Regex>,
    /// Skip these passes, unless they are required
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub xla_disable_hlo_passes: Vec<String>,
    /// Run only these passes and the required ones
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub xla_enable_hlo_passes_only: Vec<String>,
    /// Run only the required passes
    #[arg(long)]
    pub xla_disable_all_hlo_passes: bool,
    /// Count each kernel's time in the generated code
    #[arg(long)]
    pub xla_hlo_profile: bool,
}

impl XlaFlags {
    pub(crate) fn enables(&self, pass: &str) -> bool {
        let only = &self.xla_enable_hlo_passes_only;
        !self.xla_disable_all_hlo_passes
            && !self.xla_disable_hlo_passes.iter().any(|name| name == pass)
            && (only.iter().all(String::is_empty) || only.iter().any(|name| name == pass))
    }

    /// The passes that the flags name.
    pub(crate) fn passes(&self) -> impl Iterator<Item = &String> {
        let names = self.xla_disable_hlo_passes.iter().chain(&self.xla_enable_hlo_passes_only);
        names.filter(|name| !name.is_empty())
    }

    pub(crate) fn dumps_only_changes(&self) -> bool {
        self.xla_dump_hlo_pass_re.as_ref().is_some_and(|pattern| pattern.as_str() == ".*")
    }
}

/// Every flag on a line of its own, as a file that `XLA_FLAGS` names holds them.
impl Display for XlaFlags {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let pattern = |pattern: &Option<Regex>| pattern.iter().map(Regex::as_str).collect();
        let values: [(_, String); _] = [
            ("dump_to", self.xla_dump_to.clone().unwrap_or_default()),
            ("dump_hlo_as_text", self.xla_dump_hlo_as_text.to_string()),
            ("dump_hlo_as_long_text", self.xla_dump_hlo_as_long_text.to_string()),
            ("dump_hlo_as_dot", self.xla_dump_hlo_as_dot.to_string()),
            ("dump_hlo_as_proto", self.xla_dump_hlo_as_proto.to_string()),
            ("dump_hlo_as_html", self.xla_dump_hlo_as_html.to_string()),
            ("dump_large_constants", self.xla_dump_large_constants.to_string()),
            ("dump_include_timestamp", self.xla_dump_include_timestamp.to_string()),
            ("dump_hlo_module_re", pattern(&self.xla_dump_hlo_module_re)),
            ("dump_hlo_pass_re", pattern(&self.xla_dump_hlo_pass_re)),
            ("dump_hlo_pipeline_re", pattern(&self.xla_dump_hlo_pipeline_re)),
            ("disable_hlo_passes", self.xla_disable_hlo_passes.join(",")),
            ("enable_hlo_passes_only", self.xla_enable_hlo_passes_only.join(",")),
            ("disable_all_hlo_passes", self.xla_disable_all_hlo_passes.to_string()),
            ("hlo_profile", self.xla_hlo_profile.to_string()),
        ];
        values.iter().try_for_each(|(name, value)| writeln!(f, "--xla_{name}={}", quoted(value)))
    }
}

/// A value that [`split`] reads back as it is.
fn quoted(value: &str) -> String {
    match value.contains(|c: char| c.is_whitespace() || "'\"".contains(c)) {
        true => format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"")),
        false => value.into(),
    }
}

/// Whether a flag steers a part of XLA that firnc does without, and that build files always set.
pub(crate) fn cannot_matter(name: &str) -> bool {
    let names = [
        "xla_cpu_enable_fast_min_max",
        "xla_cpu_enable_xprof_traceme",
        "xla_cpu_experimental_ynn_fusion_type",
        "xla_cpu_multi_thread_eigen",
        "xla_cpu_use_thunk_runtime",
        "xla_cpu_use_xla_runtime",
    ];
    names.contains(&name) || (name.starts_with("xla_cpu_") && name.contains("fast_math"))
}

/// The flags in a value of `XLA_FLAGS`, which holds them or names a file that does.
pub(crate) fn words(value: &str) -> Result<Vec<String>> {
    match value.trim() {
        flags if flags.is_empty() || flags.starts_with('-') => split(flags),
        path => {
            let text = read_text(Path::new(path))
                .map_err(|error| error.help("a value that does not start with `-` names a file"))?;
            split(&text).at(|| path)
        }
    }
}
