//! Schedules as text: what `firnc kernels` prints, and what a schedule file holds.
//!
//! ```text
//! dot_dense: threads=on [128,1024/256] vectors=b:4x16 rows=a:6 order=ba
//! ```
//!
//! Settings before the first bracket are the kernel's. Each bracket names a nest by the extents of
//! its axes, `a`, `b` and so on, and after a slash those of its reduced axes. Braces show which
//! nests form a band, and are otherwise ignored.

use super::request::{KernelRequest, NestRequest};
use crate::index::Var;
use crate::nest::Nest;
use crate::program::{Kernel, Phase, Schedule};
use firnc_base::{Context, Error, Result, bail, ensure, error};

/// The contents of a schedule file.
#[derive(Clone, Debug, Default)]
pub struct Schedules(pub(crate) Vec<KernelRequest>);

pub(super) fn letter(position: usize) -> char {
    char::from_u32('a' as u32 + position as u32).unwrap_or('?')
}

/// The bracket that stands for a nest.
pub(super) fn outline(nest: &Nest) -> String {
    let list = |axes: &[Var]| {
        axes.iter().map(|axis| axis.extent.to_string()).collect::<Vec<_>>().join(",")
    };
    match nest.reduction {
        Some(_) => format!("[{}/{}]", list(&nest.axes), list(nest.reduced_axes())),
        None => format!("[{}]", list(&nest.axes)),
    }
}

fn describe_nest(nest: &Nest, schedule: &Schedule) -> Vec<String> {
    let name = |axis| letter(nest.axes.iter().take_while(|&&other| other != axis).count());
    let Schedule { vectors, lanes, rows, reduced_lanes, group, .. } = schedule;
    let order: String = schedule.order.iter().map(|&axis| name(axis)).collect();
    let words = [
        Some(outline(nest)),
        schedule.vector.map(|axis| format!("vectors={}:{vectors}x{lanes}", name(axis))),
        schedule.row.map(|axis| format!("rows={}:{rows}", name(axis))),
        (*reduced_lanes > 1).then(|| format!("reduced_lanes={group}x{reduced_lanes}")),
        schedule.skips_zeros().then(|| "zeros=skip".into()),
        (order.len() > 1).then(|| format!("order={order}")),
    ];
    words.into_iter().flatten().collect()
}

pub(crate) fn describe(kernel: &Kernel) -> String {
    let mut words = Vec::from_iter(kernel.is_winograd().then(|| "algorithm=winograd".to_string()));
    words.push(format!("threads={}", if kernel.parallel.contains(&true) { "on" } else { "off" }));
    let mut schedules = kernel.schedules.iter();
    for phase in &kernel.phases {
        let is_band = matches!(phase, Phase::Band(_));
        words.extend(is_band.then(|| "{".into()));
        let nests = phase.nests().into_iter().zip(&mut schedules);
        words.extend(nests.flat_map(|(nest, schedule)| describe_nest(nest, schedule)));
        words.extend(is_band.then(|| "}".into()));
    }
    words.join(" ")
}

impl Schedules {
    /// Reads lines of a kernel's name, a colon and its schedule. `#` starts a comment. Errors start
    /// with `file` and the line.
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let mut requests: Vec<KernelRequest> = Vec::new();
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            let line = line.split('#').next().unwrap_or_default().trim();
            if line.is_empty() {
                continue;
            }
            let place = format!("{file}:{number}");
            let request = parse_kernel(line, place.clone()).at(|| &place)?;
            if let Some(earlier) = requests.iter().find(|earlier| earlier.name == request.name) {
                bail!("{place}: `{}` has a schedule already, at {}", request.name, earlier.place);
            }
            requests.push(request);
        }
        Ok(Self(requests))
    }
}

fn parse_kernel(line: &str, place: String) -> Result<KernelRequest> {
    let (name, words) = line
        .split_once(':')
        .filter(|(name, _)| !name.contains('='))
        .ok_or_else(|| error!("expected a kernel's name and a colon"))?;
    let mut kernel = KernelRequest { name: name.trim().into(), place, ..KernelRequest::default() };
    for word in words.split_whitespace().filter(|word| !matches!(*word, "{" | "}")) {
        if word.starts_with('[') {
            kernel.nests.push(NestRequest { outline: word.into(), ..NestRequest::default() });
            continue;
        }
        let (key, value) = word.split_once('=').unwrap_or((word, ""));
        let setting = match (key, kernel.nests.last_mut()) {
            ("algorithm", _) => {
                either(value, "winograd", "direct").map(|is| kernel.winograd = Some(is))
            }
            ("threads", _) => either(value, "on", "off").map(|is| kernel.threads = Some(is)),
            (_, Some(nest)) => parse_setting(nest, key, value),
            (_, None) => parse_setting(&mut NestRequest::default(), key, value)
                .and(Err(error!("it must follow the bracket of a nest")
                    .help("`firnc kernels` prints them"))),
        };
        setting.at(|| format!("`{word}`"))?;
    }
    Ok(kernel)
}

fn parse_setting(nest: &mut NestRequest, key: &str, value: &str) -> Result<()> {
    let along = |example| {
        let (name, sizes) = value.split_once(':').ok_or_else(|| error!("expected {example}"))?;
        match axes(name)?[..] {
            [axis] => Ok((axis, sizes)),
            _ => Err(error!("expected {example}")),
        }
    };
    match key {
        "vectors" => {
            let (axis, sizes) = along("an axis, a count and the lanes of each, as in `b:4x16`")?;
            nest.vectors = Some((axis, count_and_lanes(sizes)?));
        }
        "rows" => {
            let (axis, count) = along("an axis and a count, as in `a:6`")?;
            nest.rows = Some((axis, number(count)?));
        }
        "reduced_lanes" => nest.reduced_lanes = Some(count_and_lanes(value)?),
        "zeros" => nest.skips_zeros = Some(either(value, "skip", "keep")?),
        "order" => nest.order = Some(axes(value)?),
        _ => {
            let known =
                ["algorithm", "threads", "vectors", "rows", "reduced_lanes", "zeros", "order"];
            return Err(error!("there is no such setting")
                .help(format!("the settings are {}", known.join(", "))));
        }
    }
    Ok(())
}

fn either(value: &str, yes: &str, no: &str) -> Result<bool> {
    ensure!(value == yes || value == no, "expected `{yes}` or `{no}`");
    Ok(value == yes)
}

fn number(text: &str) -> Result<i64> {
    let number = text.parse::<u16>().ok().filter(|&number| number > 0);
    number.map(i64::from).ok_or_else(|| error!("`{text}` is not a number from 1 to {}", u16::MAX))
}

/// `4x16`, or `16` for `1x16`.
fn count_and_lanes(text: &str) -> Result<(i64, i64)> {
    let (count, lanes) = text.split_once('x').unwrap_or(("1", text));
    Ok((number(count)?, number(lanes)?))
}

fn axes(letters: &str) -> Result<Vec<usize>> {
    let axis = |letter: char| (letter as usize).checked_sub('a' as usize);
    let axes = letters.chars().map(axis).collect::<Option<_>>();
    axes.ok_or_else(|| Error::new("axes are called `a`, `b` and so on"))
}
