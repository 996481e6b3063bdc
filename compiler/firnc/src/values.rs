//! Readers of flags' numbers, whose messages say what is expected.

use std::str::FromStr;
use std::time::Duration;

/// `T` is one of the `NonZero` types.
pub(crate) fn positive<T: FromStr>(text: &str) -> Result<T, &'static str> {
    text.parse().map_err(|_| "expected a whole number, from 1 up")
}

pub(crate) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a number of seconds")
}
