//! What a user asks of a kernel's schedule, and whether it can be done.

use super::text::{Schedules, letter, outline};
use super::unroll::with_reduction;
use crate::index::{Var, div_ceil};
use crate::nest::Nest;
use crate::program::{Kernel, Schedule};
use firnc_base::{Result, Target, ensure, error};

const MAX_LANES: i64 = 512;
/// A vector of more lanes than this counts as several.
const WIDE: i64 = 64;
/// A tile may spill, but not to the point where compiling it takes minutes.
const MAX_REGISTER_FILES: i64 = 4;

#[derive(Clone, Debug, Default)]
pub(crate) struct KernelRequest {
    pub name: String,
    /// The file and the line.
    pub place: String,
    /// Whether the kernel may be absent.
    pub is_optional: bool,
    pub winograd: Option<bool>,
    pub threads: Option<bool>,
    /// None, or one for each nest.
    pub nests: Vec<NestRequest>,
}

/// Axes are given by position.
#[derive(Clone, Debug, Default)]
pub(crate) struct NestRequest {
    pub outline: String,
    /// The axis, the number of vectors and their lanes.
    pub vectors: Option<(usize, (i64, i64))>,
    pub rows: Option<(usize, i64)>,
    /// The points in an accumulator, and the lanes for each.
    pub reduced_lanes: Option<(i64, i64)>,
    pub order: Option<Vec<usize>>,
    pub skips_zeros: Option<bool>,
}

impl Schedules {
    /// Checks the names and the algorithms, and gives the kernels that are to do without Winograd.
    pub(crate) fn to_make_direct<'a>(&self, kernels: &[&'a Kernel]) -> Result<Vec<&'a Kernel>> {
        let mut direct = Vec::new();
        for request in &self.0 {
            let (place, name) = (&request.place, &request.name);
            let Some(kernel) = kernels.iter().find(|kernel| kernel.name == *name) else {
                if request.is_optional {
                    continue;
                }
                return Err(error!("{place}: there is no kernel `{name}`")
                    .help("`firnc kernels` lists them")
                    .suggest(name, kernels.iter().map(|kernel| kernel.name.as_str())));
            };
            ensure!(
                kernel.is_winograd() || request.winograd != Some(true),
                "{place}: `{name}` cannot use Winograd, which is for large f32 products \
                 and convolutions with constant weights, and only if it is not switched off"
            );
            if kernel.is_winograd() && request.winograd == Some(false) {
                direct.push(*kernel);
            }
        }
        Ok(direct)
    }
}

impl KernelRequest {
    pub(super) fn check_nests<'a>(&self, nests: impl Iterator<Item = &'a Nest>) -> Result<()> {
        let outlines: Vec<_> = nests.map(outline).collect();
        if self.nests.is_empty() || self.nests.iter().map(|nest| &nest.outline).eq(&outlines) {
            return Ok(());
        }
        Err(error!("the kernel's nests are {}", outlines.join(" "))
            .help("list them all or none; they depend on --target_cpu and on the algorithm"))
    }
}

impl NestRequest {
    /// Changes the schedule that was chosen. A tile that is asked for replaces the whole tile.
    pub(super) fn apply(&self, nest: &Nest, chosen: Schedule, target: &Target) -> Result<Schedule> {
        let axis = |position: usize| {
            let missing = || error!("{} has no axis `{}`", self.outline, letter(position));
            nest.axes.get(position).copied().ok_or_else(missing)
        };
        let mut schedule = chosen;
        if self.vectors.is_some() || self.rows.is_some() || self.reduced_lanes.is_some() {
            schedule.vector = self.vectors.map(|vectors| axis(vectors.0)).transpose()?;
            schedule.row = self.rows.map(|rows| axis(rows.0)).transpose()?;
            (schedule.vectors, schedule.lanes) = self.vectors.map_or((1, 1), |vectors| vectors.1);
            schedule.rows = self.rows.map_or(1, |rows| rows.1);
            (schedule.group, schedule.reduced_lanes) =
                self.reduced_lanes.filter(|it| it.1 > 1).unwrap_or((schedule.lanes, 1));
            check_tile(nest, &schedule, target)?;
            schedule = with_reduction(nest, schedule, target);
        }
        if let Some(order) = &self.order {
            schedule.order = order.iter().map(|&position| axis(position)).collect::<Result<_>>()?;
            let is_listed = |axis: &Var| schedule.order.contains(axis);
            let is_permutation = order.len() == nest.axes.len() && nest.axes.iter().all(is_listed);
            ensure!(is_permutation, "the order must name each axis of {} once", self.outline);
            ensure!(
                nest.serial.is_empty() || schedule.order == nest.axes,
                "the loops of {} cannot move, since some steps read what earlier ones wrote",
                self.outline
            );
        }
        Ok(schedule)
    }
}

fn check_tile(nest: &Nest, schedule: &Schedule, target: &Target) -> Result<()> {
    let &Schedule { vector, lanes, row, rows, reduced_lanes, group, .. } = schedule;
    for lanes in [lanes, reduced_lanes, group * reduced_lanes] {
        let is_valid = lanes.count_ones() == 1 && lanes <= MAX_LANES;
        ensure!(is_valid, "{lanes} lanes is not a power of two up to {MAX_LANES}");
    }
    ensure!(row.is_none() || row != vector, "rows and vectors must run along different axes");
    ensure!(
        [row, vector].iter().flatten().all(|axis| !nest.serial.contains(axis)),
        "that axis cannot be tiled, since each of its steps reads what the one before wrote"
    );
    if reduced_lanes > 1 {
        let last = nest.reduced_axes().last();
        let last = last.ok_or_else(|| error!("there is no reduced axis to put lanes along"))?;
        ensure!(
            (group..=group * reduced_lanes).contains(&lanes),
            "accumulators of {group}x{reduced_lanes} lanes give vectors of {group} to {} lanes",
            group * reduced_lanes
        );
        ensure!(
            group == 1 || last.extent % reduced_lanes == 0,
            "{reduced_lanes} does not divide {}, so an accumulator can hold only one point",
            last.extent
        );
    }
    let registers = rows * schedule.accumulators_across() * div_ceil(group * reduced_lanes, WIDE);
    ensure!(
        registers <= MAX_REGISTER_FILES * target.registers as i64,
        "the tile needs {registers} registers, and the CPU has {}",
        target.registers
    );
    Ok(())
}
