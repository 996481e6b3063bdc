//! Decodes files, and says what a file is when it is not what it should be.

use firnc_base::{Error, Result, error};
use firnc_proto::{Bytes, Config, GraphDef, Message, Name, SavedModel, parse_text};
use std::path::Path;

/// Decodes a `GraphDef`: as text if `path` ends in `.pbtxt`, and otherwise as binary.
pub fn parse_graph(path: &Path, bytes: Bytes) -> Result<GraphDef> {
    decode(path, bytes)
}

/// Decodes a config, as [`parse_graph`] does a graph.
pub fn parse_config(path: &Path, bytes: Bytes) -> Result<Config> {
    decode(path, bytes)
}

pub(crate) trait Format: Message + Name + Default {
    const DESCRIPTION: &str;

    /// Protobuf skips what it does not know, so many a wrong file decodes as an empty message.
    fn is_plausible(&self) -> bool;
}

impl Format for GraphDef {
    const DESCRIPTION: &str = "a graph";

    fn is_plausible(&self) -> bool {
        self.node.iter().any(|node| !node.op.is_empty() && !node.op.contains(char::is_control))
            && self.node.iter().any(|node| !node.name.contains(char::is_control))
    }
}

impl Format for Config {
    const DESCRIPTION: &str = "a config";

    fn is_plausible(&self) -> bool {
        *self != Self::default()
    }
}

impl Format for SavedModel {
    const DESCRIPTION: &str = "a SavedModel";

    fn is_plausible(&self) -> bool {
        let mut graphs = self.meta_graphs.iter().flat_map(|meta| &meta.graph_def);
        graphs.any(GraphDef::is_plausible)
    }
}

pub(crate) fn decode<M: Format>(path: &Path, bytes: Bytes) -> Result<M> {
    let is_text = path.extension().is_some_and(|extension| extension == "pbtxt");
    let (file, wanted) = (path.display(), M::DESCRIPTION);
    let decoded = match (is_text, str::from_utf8(if is_text { &bytes } else { &[] })) {
        (true, Ok(text)) => parse_text::<M>(text).map_err(|error| error!("{file}:{error}")),
        (true, Err(error)) => Err(error!("{file}: not text: {error}").help("save it as UTF-8")),
        (false, _) => {
            M::decode(bytes.clone()).map_err(|error| undecodable(&error, wanted).at(&file))
        }
    };
    let fault = match decoded {
        Ok(message) if message.is_plausible() => return Ok(message),
        Ok(_) => error!("{file}: this is not {wanted}, or it has nothing in it"),
        Err(error) => error,
    };
    let cause = foreign_file(&bytes).or_else(|| misplaced_file(&bytes, is_text, wanted));
    Err(cause.map_or(fault, |cause| cause.at(file)))
}

fn undecodable(error: &prost::DecodeError, wanted: &str) -> Error {
    // The kinds of error are private, and this one's text names every message on the way down.
    let text = error.to_string();
    let fault = match text.ends_with("recursion limit reached") {
        true => error!("its messages nest past the limit of 100"),
        false => error!("not {wanted}, or cut off or damaged ({text})"),
    };
    fault.help("copy or export it again")
}

/// Recognises files that are none of TensorFlow's messages.
pub(crate) fn foreign_file(bytes: &[u8]) -> Option<Error> {
    const EXPORT: &str = "load it in Keras, call `model.export(folder)` and give firnc the folder";
    let (what, remedy) = match bytes {
        [] => ("empty", "copy or export it again"),
        _ if bytes.starts_with(b"version https://git-lfs") => {
            ("a Git LFS pointer", "run `git lfs pull` to get the real file")
        }
        [0x89, b'H', b'D', b'F', ..] => ("an HDF5 file, as Keras saves", EXPORT),
        [b'P', b'K', 3, 4, ..] => ("a zip archive, such as a `.keras` model", EXPORT),
        [0x1f, 0x8b, ..] => ("compressed with gzip", "unpack it first"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => ("UTF-16 text", "save it as UTF-8"),
        [_, _, _, _, b'T', b'F', b'L', b'3', ..] => {
            ("a TFLite model", "give the SavedModel or frozen graph that it was converted from")
        }
        // The IR version, and then the producer's name, a domain, a version or the graph.
        [0x08, 3..=20, 0x12 | 0x22 | 0x28 | 0x3a, ..] => {
            ("an ONNX model", "give a TensorFlow graph, a SavedModel or HLO text")
        }
        _ => return None,
    };
    Some(error!("the file is {what}").help(remedy))
}

/// Recognises a message of another kind than the `wanted` one, or in the other encoding.
fn misplaced_file(bytes: &Bytes, named_as_text: bool, wanted: &str) -> Option<Error> {
    let kinds = [recognize::<SavedModel>, recognize::<GraphDef>, recognize::<Config>];
    let (found, is_text) = kinds.iter().find_map(|recognize| recognize(bytes))?;
    Some(match found {
        SavedModel::DESCRIPTION if found != wanted => {
            error!("the file is part of a SavedModel, not {wanted}").help("give its folder instead")
        }
        _ if found != wanted => error!("the file is {found}, not {wanted}")
            .help("check that `--graph` and `--config` are not swapped"),
        _ if is_text == named_as_text => return None,
        _ if is_text => error!("the file is text, but its name says binary")
            .help("rename it to end in `.pbtxt`"),
        _ => error!("the file is binary, but its name says text").help("rename it to end in `.pb`"),
    })
}

/// The kind's description and whether the bytes are text, if they are an `M`.
fn recognize<M: Format>(bytes: &Bytes) -> Option<(&'static str, bool)> {
    let text = str::from_utf8(bytes).ok().and_then(|text| parse_text::<M>(text).ok());
    let is_text = text.is_some();
    let message = text.or_else(|| M::decode(bytes.clone()).ok())?;
    message.is_plausible().then_some((M::DESCRIPTION, is_text))
}
