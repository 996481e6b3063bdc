//! Arrays that users give for a model's arguments, or expect as its results.

use crate::interface::{as_real, visible_ports};
use crate::npy;
use firnc_base::{
    ElementType, Literal, Number, Port, Result, Role, Shape, Signature, ensure, error,
};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A .npy file for the next argument or the one named, or a folder with arg0.npy, arg1.npy...
    /// Arguments that are left out are random
    #[arg(long = "arg", value_name = "[NAME=]FILE")]
    files: Vec<String>,
    /// The seed of random arguments, and of the model's own random operations
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl Arguments {
    /// One array for each of the signature's arguments.
    pub(super) fn load(&self, signature: &Signature) -> Result<Vec<Literal>> {
        let mut given = load(&self.files, "arg", visible_ports(signature).0)?.into_iter();
        let mut generator = fastrand::Rng::with_seed(self.seed);
        let argument = |port: &Port| match (given.next().flatten(), port.role) {
            (Some(array), _) => array,
            (None, Role::RandomState) => Literal::new([2], &[self.seed, 0]),
            (None, _) => random(&port.shape, &mut generator),
        };
        Ok(signature.arguments.iter().map(argument).collect())
    }
}

/// Floats are in `[-1, 1)`. Integers are small, since they are mostly indices and loop counts.
fn random(shape: &Shape, generator: &mut fastrand::Rng) -> Literal {
    let element = shape.element.real();
    Literal::build(shape.clone(), |bytes: &mut [u8]| {
        for bytes in bytes.chunks_exact_mut(element.bytes()) {
            let number = match element {
                ElementType::Pred => Number::from(generator.bool()),
                _ if element.is_integer() => Number::from(generator.u64(..10)),
                _ => Number::from(2.0 * generator.f64() - 1.0),
            };
            number.write(element, bytes);
        }
    })
}

/// The array that `words` give for each of `ports`, if any. `kind` is `arg` or `result`.
pub(super) fn load(words: &[String], kind: &str, ports: &[Port]) -> Result<Vec<Option<Literal>>> {
    let files = assign(words, kind, ports)?.into_iter().zip(ports).enumerate();
    let read = |index, port: &Port, path: &Path| {
        let array = npy::read(path)?;
        // NumPy has no type for `bf16`, so its bits will do.
        let is_bits = port.shape.element == ElementType::BF16
            && *array.shape() == port.shape.with_element(ElementType::U16);
        ensure!(
            as_real(array.shape()) == as_real(&port.shape) || is_bits,
            "{} holds {}, but {} is {}",
            path.display(),
            array.shape(),
            label(kind, index, port),
            port.shape
        );
        Ok(array.reinterpret(port.shape.clone()))
    };
    files
        .map(|(index, (file, port))| file.map(|path| read(index, port, &path)).transpose())
        .collect()
}

fn assign(words: &[String], kind: &str, ports: &[Port]) -> Result<Vec<Option<PathBuf>>> {
    let mut files = vec![None; ports.len()];
    let mut in_order = Vec::new();
    for word in words {
        let path = PathBuf::from(word);
        match word.split_once('=').filter(|_| !path.exists()) {
            Some((name, file)) => {
                let earlier = files[find(name, kind, ports)?].replace(file.into());
                ensure!(earlier.is_none(), "`{name}` is given twice");
            }
            None if path.is_dir() => {
                // The first is asked for even if it is missing, so that a wrong folder is noticed.
                let numbered = (0..).map(|i| (i, path.join(format!("{kind}{i}.npy"))));
                let wanted = numbered
                    .take_while(|(i, file)| file.exists() || (*i == 0 && !ports.is_empty()));
                in_order.extend(wanted.map(|(_, file)| file));
            }
            None => in_order.push(path),
        }
    }
    let mut free = files.iter_mut().filter(|file| file.is_none());
    for path in in_order {
        let too_many =
            || error!("{} is one {kind} too many: the model has {}", path.display(), ports.len());
        let file = free.next().ok_or_else(too_many)?;
        *file = Some(path);
    }
    Ok(files)
}

/// A port goes by its name in the config, by its tensor or node, or by its position.
fn find(name: &str, kind: &str, ports: &[Port]) -> Result<usize> {
    let names = |(index, port): (usize, &Port)| {
        let node = port.source.strip_suffix(":0").map(String::from);
        [port.name.clone(), Some(port.source.clone()), node, Some(format!("{kind}{index}"))]
    };
    let names = Vec::from_iter(ports.iter().enumerate().map(names));
    let is_at = |rank: usize| names.iter().position(|own| own[rank].as_deref() == Some(name));
    (0..4).find_map(is_at).ok_or_else(|| {
        let labels =
            Vec::from_iter(ports.iter().enumerate().take(20).map(|(i, port)| label(kind, i, port)));
        error!("the model has no {kind} `{name}`")
            .help(format!("it has {}", labels.join(", ")))
            .suggest(name, names.iter().flatten().flatten().map(String::as_str))
    })
}

/// Such as `arg0 (image)`.
pub(super) fn label(kind: &str, index: usize, port: &Port) -> String {
    match port.name.as_ref().unwrap_or(&port.source) {
        name if name.is_empty() => format!("{kind}{index}"),
        name => format!("{kind}{index} ({})", name.escape_debug()),
    }
}

pub(super) fn warn_of_padding(results: &[Port]) {
    for (index, port) in results.iter().enumerate().filter(|(_, port)| port.role == Role::Padded) {
        super::warn(format_args!(
            "the size of {} depends on the data, so it is padded with zeros to {}; fetch its \
             `tf.shape` too, to learn how much is real",
            label("result", index, port),
            port.shape
        ));
    }
}
