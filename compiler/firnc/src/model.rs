//! The ways in: which kind of file a path names, and how each becomes a model.

use crate::files::{extension, read, read_text};
use crate::text::Text;
use crate::values::positive;
use firnc_base::{Context, Literal, Result, Signature, bail, error};
use firnc_hlo::{Builder, Computation, Instruction, Op};
use firnc_tensorflow::{
    self as tensorflow, Bytes, Checkpoint, Config, CustomOp, GraphDef, Request, SavedModel,
};
use itertools::Itertools;
use std::collections::HashSet;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

/// A program in HLO, with the names and roles of its arguments and results.
#[derive(Clone, Debug)]
pub struct Model {
    pub module: firnc_hlo::Module,
    pub signature: Signature,
}

/// Which part of a TensorFlow graph is the model. Each field is the flag of the same name.
#[derive(clap::Args, Clone, Debug, Default, PartialEq, Eq)]
#[command(rename_all = "snake_case", next_help_heading = "TensorFlow models")]
pub struct ImportOptions {
    /// A tf2xla config, which names the feeds, fetches and variables; text if it ends in .pbtxt
    #[arg(long, value_name = "FILE", conflicts_with_all = ["feed", "fetch", "variables_to_feed"])]
    pub config: Option<PathBuf>,
    /// With no config: an input, and its shape if the graph leaves that open
    #[arg(long, value_name = "NAME[:1x224x224x3]")]
    pub feed: Vec<String>,
    /// With no config: an output
    #[arg(long, value_name = "NAME")]
    pub fetch: Vec<String>,
    /// With no config: the variables that stay arguments
    #[arg(long, value_name = "all|A,B")]
    pub variables_to_feed: Option<String>,
    /// The checkpoint with the variables' values [default: a SavedModel's own, or the only one
    /// beside the graph]
    #[arg(long, value_name = "PREFIX")]
    pub checkpoint_path: Option<PathBuf>,
    /// Which graph of a SavedModel to take [default: the only one, or `serve`]
    #[arg(long, value_name = "A,B")]
    pub tag_set: Option<String>,
    /// Which signatures of a SavedModel to take [default: the only one, or `serving_default`]
    #[arg(long, value_name = "KEY,KEY")]
    pub signature_def_key: Option<String>,
    /// The sizes of an open first dimension. `compile` makes an entry for each size and signature,
    /// and other subcommands take the first
    #[arg(long, value_name = "1,4,32", value_delimiter = ',', action = clap::ArgAction::Set)]
    #[arg(value_parser = positive::<NonZeroU32>)]
    pub batch_sizes: Vec<NonZeroU32>,
}

/// One signature at one batch size.
#[derive(Clone, Copy)]
pub(crate) struct Pick<'a> {
    /// Empty for the default.
    pub key: &'a str,
    pub rows: Option<usize>,
}

impl ImportOptions {
    /// There is at least one.
    pub(crate) fn keys(&self) -> Vec<&str> {
        self.signature_def_key.as_deref().unwrap_or_default().split(',').map(str::trim).collect()
    }

    pub(crate) fn sizes(&self) -> Vec<usize> {
        self.batch_sizes.iter().map(|size| size.get() as usize).collect()
    }

    pub(crate) fn first(&self) -> [Pick<'_>; 1] {
        [Pick { key: self.keys()[0], rows: self.sizes().first().copied() }]
    }
}

impl Model {
    /// Reads a GraphDef, a SavedModel folder, or HLO text in a `.hlo` or `.txt` file.
    pub fn load(path: &Path, options: &ImportOptions) -> Result<Self> {
        Ok(Self::load_each(path, options, &options.first(), Vec::new())?.remove(0))
    }

    pub(crate) fn load_each(
        path: &Path,
        options: &ImportOptions,
        picks: &[Pick],
        custom_ops: Vec<CustomOp>,
    ) -> Result<Vec<Self>> {
        match Format::of(path, options)? {
            Format::TensorFlow => Graph::load(path, options.tag_set.as_deref())?
                .import(path, options, picks, custom_ops),
            Format::Hlo => Ok(vec![Self::from_hlo(Text::read(path)?)]),
            _ => Err(error!("{}: this needs a graph or HLO, not compiled code", path.display())
                .help("`firnc run` and `firnc bench` take .loops, .ll, .o and .so files")),
        }
    }

    /// A model whose arguments and results have no names.
    pub fn from_hlo(module: firnc_hlo::Module) -> Self {
        Self { signature: module.signature(), module }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    TensorFlow,
    Hlo,
    Loops,
    Llvm,
    Object,
    SharedLibrary,
}

impl Format {
    pub(crate) fn of(path: &Path, options: &ImportOptions) -> Result<Self> {
        let format = match extension(path).as_str() {
            _ if path.is_dir() => Self::TensorFlow,
            "hlo" | "txt" => Self::Hlo,
            "loops" => Self::Loops,
            "ll" | "bc" => Self::Llvm,
            "o" | "obj" => Self::Object,
            "so" | "dylib" | "dll" => Self::SharedLibrary,
            _ => Self::TensorFlow,
        };
        if format != Self::TensorFlow && *options != ImportOptions::default() {
            return Err(error!(
                "{}: only a TensorFlow model takes a config, feeds, fetches or batch sizes",
                path.display()
            )
            .help("a GraphDef in text form must end in .pbtxt"));
        }
        Ok(format)
    }
}

pub(crate) enum Graph {
    Alone(GraphDef),
    Saved { model: SavedModel, folder: PathBuf },
}

impl Graph {
    pub(crate) fn load(path: &Path, tag_set: Option<&str>) -> Result<Self> {
        const SAVED_MODEL: [&str; 2] = ["saved_model.pb", "saved_model.pbtxt"];
        let file = if path.is_dir() {
            let file = SAVED_MODEL.iter().map(|name| path.join(name)).find(|file| file.exists());
            file.ok_or_else(|| {
                error!("{}: this folder has no saved_model.pb", path.display())
                    .help("name a SavedModel's folder, or a graph's file")
            })?
        } else if SAVED_MODEL.iter().any(|name| path.ends_with(name)) {
            path.to_owned()
        } else {
            return tensorflow::parse_graph(path, bytes(path)?).map(Self::Alone);
        };
        let model = SavedModel::parse(&file, bytes(&file)?, tag_set.unwrap_or_default())?;
        Ok(Self::Saved { model, folder: file.with_file_name("") })
    }

    fn import(
        mut self,
        path: &Path,
        options: &ImportOptions,
        picks: &[Pick],
        custom_ops: Vec<CustomOp>,
    ) -> Result<Vec<Model>> {
        let names_part = options.tag_set.is_some() || options.signature_def_key.is_some();
        if names_part && matches!(self, Self::Alone(_)) {
            bail!("{}: only a SavedModel has tags and signatures", path.display());
        }
        self.restore(path, options)?;
        // A name from the path would make the object depend on what the file is called.
        let importing = tensorflow::Options {
            name: "model".into(),
            infer_readonly: options.config.is_none(),
            custom_ops,
        };
        let given = options.config.as_deref().map(read_config).transpose()?;
        let mut constants = HashSet::new();
        let import = |pick: &Pick| {
            let mut config = given.clone().map_or_else(|| self.config(options, pick), Ok)?;
            if let Some(rows) = pick.rows {
                tensorflow::set_batch(&mut config, rows);
            }
            let imported = tensorflow::import(self.definition(), &config, &importing);
            let (mut module, signature) = match pick.rows {
                Some(rows) => imported.at(|| format!("with a batch of {rows}"))?,
                None => imported?,
            };
            if picks.len() > 1 {
                module.entry = share_constants(&module.entry, &mut constants)?;
            }
            Ok(Model { module, signature })
        };
        picks.iter().map(import).collect::<Result<_>>().at(|| path.display())
    }

    fn config(&self, options: &ImportOptions, pick: &Pick) -> Result<Config> {
        let request = Request {
            feeds: options.feed.clone(),
            fetches: options.fetch.clone(),
            batch: pick.rows,
            variables_to_feed: options.variables_to_feed.clone().unwrap_or_default(),
        };
        match self {
            Self::Alone(graph) => tensorflow::infer_config(graph, &request),
            Self::Saved { model, .. } => model.config(pick.key, &request),
        }
    }

    fn definition(&mut self) -> &mut GraphDef {
        match self {
            Self::Alone(graph) => graph,
            Self::Saved { model, .. } => &mut model.graph,
        }
    }

    /// Gives the variables their saved values, if there are any.
    fn restore(&mut self, path: &Path, options: &ImportOptions) -> Result<()> {
        let is_frozen = !tensorflow::has_variables(self.definition());
        let prefix = match (&options.checkpoint_path, &self) {
            (Some(given), _) if extension(given) == "index" => Some(given.with_extension("")),
            (Some(given), _) => Some(given.clone()),
            _ if is_frozen => None,
            (None, Self::Saved { folder, .. }) => Some(folder.join("variables").join("variables")),
            (None, Self::Alone(_)) => checkpoint_beside(path)?,
        };
        let Some(prefix) = prefix else { return Ok(()) };
        Checkpoint::open(&prefix, &mut bytes)?.restore(self.definition())
    }
}

/// Makes equal constants use one piece of memory, so that each import does not hold the weights again.
fn share_constants(computation: &Computation, known: &mut HashSet<Literal>) -> Result<Computation> {
    // Every instruction keeps its position, so operands need no renumbering.
    let mut builder = Builder::new();
    for Instruction { op, operands, origin, .. } in
        computation.insts().map(|inst| &computation[inst])
    {
        let op = match op {
            Op::Constant(data) => {
                known.insert(data.clone());
                Op::Constant(known.get(data).unwrap_or(data).clone())
            }
            op => {
                op.clone().map_regions(|region| share_constants(region, known).map(Into::into))?
            }
        };
        builder.set_origin(origin.clone());
        builder.push(op, operands)?;
    }
    Ok(builder.finish(computation.results()))
}

fn checkpoint_beside(graph: &Path) -> Result<Option<PathBuf>> {
    let files = std::path::absolute(graph)?.with_file_name("").read_dir()?.flatten();
    let mut found = files.map(|file| file.path()).filter(|path| extension(path) == "index");
    match (found.next(), found.next()) {
        (Some(only), None) => Ok(Some(only.with_extension(""))),
        (Some(_), Some(_)) => Ok(None),
        (None, _) => only_one_listed(&graph.with_file_name("checkpoint")),
    }
}

/// A V1 checkpoint has no suffix to be known by, but its saver lists it in this file. The folder
/// in that list is the one in which it was saved, so only the name counts.
fn only_one_listed(list: &Path) -> Result<Option<PathBuf>> {
    let text = if list.is_file() { read_text(list)? } else { String::new() };
    let paths = text.lines().filter_map(|line| line.split('"').nth(1));
    let names = paths.filter_map(|path| path.rsplit(['/', '\\']).next());
    Ok(names.unique().exactly_one().ok().map(|name| list.with_file_name(name)))
}

fn bytes(path: &Path) -> Result<Bytes> {
    read(path).map(Bytes::from)
}

pub(crate) fn read_config(path: &Path) -> Result<Config> {
    tensorflow::parse_config(path, bytes(path)?)
}
