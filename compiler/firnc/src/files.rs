//! Reading files, and writing them so that they appear whole and together, or not at all.

use firnc_base::{Context, Result, ensure, error};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use tempfile::TempPath;

/// What this process has read. It is kept here so that no kind of input can miss the depfile.
static READ: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Counts a file among the inputs. [`read`] does so itself.
pub(crate) fn depend_on(path: &Path) {
    READ.lock().expect("nothing panics under this lock").insert(path.into());
}

/// The inputs, less those that were temporary or are not files.
pub(crate) fn read_so_far() -> BTreeSet<PathBuf> {
    let read = READ.lock().expect("nothing panics under this lock");
    read.iter().filter(|path| path.is_file()).cloned().collect()
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    depend_on(path);
    fs::read(path).at(|| format!("cannot read {}", path.display()))
}

/// Reads UTF-8, less its byte order mark.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let mut text = String::from_utf8(read(path)?)
        .map_err(|_| error!("{}: this is not UTF-8 text", path.display()))?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

/// Puts the file's name in front of an error that starts with `line:column`.
pub(crate) fn in_file<T>(path: &Path, parsed: Result<T>) -> Result<T> {
    parsed.map_err(|error| error.in_file(path.display()))
}

/// In lower case.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// How the file `from` can name `to`, so that the two can move together.
pub(crate) fn way_from(from: &Path, to: &Path) -> Result<String> {
    let (from, to) = (std::path::absolute(from)?, std::path::absolute(to)?);
    let way = from.parent().and_then(|folder| pathdiff::diff_paths(&to, folder));
    Ok(way.unwrap_or(to).to_string_lossy().into_owned())
}

pub(crate) fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).at(|| format!("cannot create the folder {}", path.display()))
}

/// Files that are written under temporary names, and take their places at [`Self::commit`].
#[derive(Default)]
pub(crate) struct Outputs {
    staged: Vec<Staged>,
    inputs: Vec<PathBuf>,
}

struct Staged {
    name: PathBuf,
    temporary: TempPath,
    destination: PathBuf,
    /// A device or a pipe, such as `/dev/stdout`, must be written to rather than replaced.
    is_stream: bool,
}

impl Outputs {
    /// Outputs that must not take the place of any file that has been read.
    pub(crate) fn sparing_inputs() -> Self {
        let inputs = read_so_far().into_iter().flat_map(fs::canonicalize).collect();
        Self { staged: Vec::new(), inputs }
    }

    pub(crate) fn add(&mut self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.add_with(path, |out| Ok(out.write_all(bytes.as_ref())?))
    }

    pub(crate) fn add_text(&mut self, path: &Path, text: impl Display) -> Result<()> {
        self.add_with(path, |out| Ok(write!(out, "{text}")?))
    }

    pub(crate) fn add_with(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let stage = || -> Result<Staged> {
            let staged = Staged::new(path)?;
            let is_new = self.staged.iter().all(|other| other.destination != staged.destination);
            ensure!(is_new || staged.is_stream, "it is named as two outputs");
            ensure!(!self.inputs.contains(&staged.destination), "it is an input");
            let mut out = BufWriter::new(File::create(&staged.temporary)?);
            write(&mut out)?;
            out.flush()?;
            Ok(staged)
        };
        self.staged.push(stage().at(|| cannot_write(path))?);
        Ok(())
    }

    /// The outputs so far, spelt as they were given.
    pub(crate) fn names(&self) -> impl Iterator<Item = &Path> {
        self.staged.iter().map(|staged| staged.name.as_path())
    }

    pub(crate) fn commit(self) -> Result<()> {
        // Streams can still fail, so they go first.
        let (streams, files): (Vec<_>, _) = self.staged.into_iter().partition(|it| it.is_stream);
        for Staged { temporary, destination, .. } in streams {
            let copy = || io::copy(&mut File::open(temporary)?, &mut File::create(&destination)?);
            copy().at(|| cannot_write(&destination))?;
        }
        // Files are renamed one by one, and a kill must not leave a new one beside an old one.
        for old in files.iter().skip(1).map(|it| &it.destination).filter(|path| path.exists()) {
            fs::remove_file(old).at(|| cannot_write(old))?;
        }
        for Staged { temporary, destination, .. } in files {
            temporary
                .persist(&destination)
                .map_err(|it| it.error)
                .at(|| cannot_write(&destination))?;
        }
        Ok(())
    }
}

impl Staged {
    fn new(path: &Path) -> Result<Self> {
        ensure!(!path.is_dir(), "it is a folder");
        let is_stream = path.exists() && !path.is_file();
        // Following a link leaves it in place.
        let destination =
            if path.is_file() { path.canonicalize() } else { std::path::absolute(path) }?;
        let folder = destination.parent().filter(|_| !is_stream);
        let folder = folder.map_or_else(std::env::temp_dir, Path::to_owned);
        // `File::create_new` gives the usual permissions, where `tempfile` would give private ones.
        let file =
            tempfile::Builder::new().prefix(".firnc").make_in(folder, |p| File::create_new(p))?;
        Ok(Self { name: path.into(), temporary: file.into_temp_path(), destination, is_stream })
    }
}

/// Runs `write`, which writes in the system's temporary folder, and blames that for a failure.
pub(crate) fn in_temporary_folder<T>(write: impl FnOnce() -> io::Result<T>) -> Result<T> {
    write().map_err(|cause| {
        error!("cannot write in the temporary folder {}: {cause}", std::env::temp_dir().display())
            .help("make room there, or set TMPDIR to another folder")
    })
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Writes one file, whole or not at all.
pub(crate) fn write_with(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let mut outputs = Outputs::default();
    outputs.add_with(path, write)?;
    outputs.commit()
}

/// Writes to standard output. A reader that stops early, as `head` does, is no fault.
pub(crate) fn print(text: impl Display) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write!(out, "{text}").and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.at(|| "cannot write to standard output"),
    }
}
