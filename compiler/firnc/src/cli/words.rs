//! Turns a command line in tfcompile's manner, with `XLA_FLAGS`, into one that clap reads.

use super::warn;
use crate::{XlaFlags, xla_flags};
use clap::{Args, Command};
use firnc_base::{Context, Result, bail, error};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

pub(super) fn from_environment(firnc: &Command) -> Result<Vec<OsString>> {
    let mut words: Vec<_> = std::env::args_os().skip(1).collect();
    let first = words.first().and_then(|word| word.to_str()).unwrap_or_default();
    let is_flag = first.starts_with('-') && !["-h", "--help", "-V", "--version"].contains(&first);
    let is_command = first == "help" || firnc.find_subcommand(first).is_some();
    if is_flag || (!is_command && Path::new(first).exists()) {
        words.insert(0, "compile".into());
    }
    let mut head = vec![OsString::from("firnc")];
    let Some(command) = words.first().and_then(|name| firnc.find_subcommand(name)) else {
        return Ok([head, words].concat());
    };
    head.push(words.remove(0));

    let mut unknown = BTreeSet::new();
    if find(command, "xla_dump_to").is_some() {
        let given = BTreeSet::from_iter(words.iter().filter_map(|word| Some(flag(word)?.0)));
        let inherited = inherited(&mut unknown).at(|| "XLA_FLAGS")?.into_iter();
        head.extend(
            inherited.filter(|word| flag(word).is_none_or(|(name, _)| !given.contains(name))),
        );
    }
    head.extend(normalize(command, words, &mut unknown)?);
    for name in unknown {
        warn(format_args!("ignoring --{name}, a flag of XLA that firnc does not have"));
    }
    Ok(head)
}

/// The flags in `XLA_FLAGS`, checked by themselves so that a fault is blamed on the variable.
fn inherited(unknown: &mut BTreeSet<String>) -> Result<Vec<OsString>> {
    let value = std::env::var_os("XLA_FLAGS").unwrap_or_default();
    let words =
        Vec::from_iter(xla_flags::words(&value.to_string_lossy())?.into_iter().map(OsString::from));
    if let Some(word) =
        words.iter().find(|word| flag(word).is_none_or(|(name, _)| !name.starts_with("xla_")))
    {
        return Err(error!("{word:?} is not a flag of XLA").help("write each as --xla_name=value"));
    }
    let command = XlaFlags::augment_args(Command::new("XLA_FLAGS").no_binary_name(true));
    let words = normalize(&command, words, unknown)?;
    command.args_override_self(true).try_get_matches_from(&words).map_err(|error| {
        let message = error.to_string();
        error!("{}", message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    Ok(words)
}

/// Drops the XLA flags that firnc lacks, and resolves `--switch=true` and `--switch=false`.
fn normalize(
    command: &Command,
    words: Vec<OsString>,
    unknown: &mut BTreeSet<String>,
) -> Result<Vec<OsString>> {
    let mut kept: Vec<OsString> = Vec::new();
    for word in words {
        let Some((name, value)) = flag(&word) else {
            kept.push(word);
            continue;
        };
        match find(command, name) {
            Some(switch) if !switch.get_action().takes_values() => {
                let bare = OsString::from(format!("--{name}"));
                kept.retain(|earlier| *earlier != bare);
                kept.extend(is_on(name, value)?.then_some(bare));
            }
            // Build rules pass an empty value for a flag that they do not set.
            Some(_) if value == Some("") => kept.retain(|earlier| {
                flag(earlier).is_none_or(|(other, value)| other != name || value.is_none())
            }),
            None if name.starts_with("xla_") => {
                unknown.extend((!xla_flags::cannot_matter(name)).then(|| name.to_owned()));
            }
            _ => kept.push(word),
        }
    }
    Ok(kept)
}

/// The name and the value of `--name` or `--name=value`.
fn flag(word: &OsString) -> Option<(&str, Option<&str>)> {
    let flag = word.to_str()?.strip_prefix("--")?;
    Some(flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value))))
}

fn find<'a>(command: &'a Command, name: &str) -> Option<&'a clap::Arg> {
    command.get_arguments().find(|argument| argument.get_long() == Some(name))
}

fn is_on(name: &str, value: Option<&str>) -> Result<bool> {
    match value.unwrap_or("true").to_ascii_lowercase().as_str() {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        other => bail!("--{name} is `true` or `false`, not `{other}`"),
    }
}
