//! Turns a concatenation of very many parts, such as the states of an unrolled loop, into a tree.
//!
//! One kernel would take a pointer to every part, and LLVM's time is quadratic in those.

use firnc_base::Result;
use firnc_hlo::{Computation, Op, Rebuild};

const MAX_PARTS: usize = 256;
/// The parts in each piece of a concatenation that has more than that.
const GROUP: usize = 64;

pub(super) fn run(old: &Computation) -> Result<Computation> {
    let mut rebuild = Rebuild::new(old);
    for inst in old.insts() {
        let op @ Op::Concatenate { .. } = &old[inst].op else {
            rebuild.keep(inst, run)?;
            continue;
        };
        let mut parts = rebuild.map(&old[inst].operands);
        rebuild.on_behalf_of(inst);
        while parts.len() > MAX_PARTS {
            let join = |group| Ok(rebuild.new.push(op.clone(), group)?.value(0));
            parts = parts.chunks(GROUP).map(join).collect::<Result<_>>()?;
        }
        rebuild.replace(inst, op.clone(), &parts)?;
    }
    Ok(rebuild.finish())
}
