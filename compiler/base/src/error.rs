//! The one error type. A batch compiler stops at the first fault, with a message for a person.

use std::fmt;

/// What is wrong, where, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    help: Option<String>,
    /// Whether the message starts with a line and a column.
    has_line: bool,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), help: None, has_line: false }
    }

    /// Adds the remedy.
    pub fn help(self, help: impl fmt::Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    /// Puts the place (a file, a node, a pass) in front of the message.
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), has_line: false, ..self }
    }

    /// Names the file, as `file:3:7: message` if the error has a line and a column.
    pub fn in_file(self, file: impl fmt::Display) -> Self {
        match self.has_line {
            true => Self { message: format!("{file}:{}", self.message), has_line: false, ..self },
            false => self.at(file),
        }
    }

    /// Adds a line and a column with an excerpt of the text there, unless the error has them.
    pub(crate) fn on_line(self, line: usize, column: usize, excerpt: impl fmt::Display) -> Self {
        if self.has_line {
            return self;
        }
        let message = format!("{line}:{column}: {}\n{excerpt}", self.message);
        Self { message, has_line: true, ..self }
    }

    /// Adds the candidates that look like a mistyped `name` as the remedy, if any do.
    pub fn suggest<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest_names(name, candidates).as_slice() {
            [] => self,
            names => self.help(format!("did you mean `{}`?", names.join("` or `"))),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}

impl std::error::Error for Error {}

/// [`Error::at`] for results.
pub trait Context<T> {
    fn at<P: fmt::Display>(self, place: impl FnOnce() -> P) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn at<P: fmt::Display>(self, place: impl FnOnce() -> P) -> Result<T> {
        self.map_err(|error| error.into().at(place()))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

/// Up to three of `candidates` that resemble `name`, the most alike first.
fn nearest_names<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let name = name.to_lowercase();
    let mut scored: Vec<_> = (candidates.into_iter())
        .map(|other| (strsim::normalized_damerau_levenshtein(&name, &other.to_lowercase()), other))
        .filter(|&(likeness, _)| likeness >= 0.5)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.into_iter().take(3).map(|(_, name)| name).collect()
}

/// Makes an [`Error`] from a format string.
#[macro_export]
macro_rules! error {
    ($($format:tt)*) => { $crate::Error::new(format_args!($($format)*)) };
}

/// Returns an [`Error`] made from a format string.
#[macro_export]
macro_rules! bail {
    ($($format:tt)*) => { return Err($crate::error!($($format)*)) };
}

/// Returns an [`Error`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($format:tt)*) => {
        match $condition {
            true => {}
            false => $crate::bail!($($format)*),
        }
    };
}
