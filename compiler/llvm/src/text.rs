//! A program as LLVM IR and as assembly, for people to read and to rebuild.

use crate::codegen::in_parallel;
use crate::machine::Architecture;
use crate::program::Program;
use crate::session::{Output, Session};
use crate::weights;
use firnc_base::Result;
use firnc_loops::Function;
use std::io::{self, BufWriter, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Unoptimized,
    Optimized,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weights {
    Included,
    /// Only declared, so that the text is small enough to read.
    Omitted,
}

/// One loop IR function, as it comes out.
#[derive(Clone, Debug)]
pub struct Listing {
    pub name: String,
    /// After optimisation.
    pub ir: String,
    pub assembly: String,
}

impl Program {
    /// With the weights, `llc` makes of this an object that can stand in for [`Self::object`].
    pub fn write_ir(&self, stage: Stage, weights: Weights, out: &mut dyn Write) -> Result<()> {
        let session = Session::new(&self.machine);
        let module = self.main_unit(&session, false)?;
        if stage == Stage::Optimized {
            self.optimize(&session, &module)?;
        }
        let mut out = BufWriter::with_capacity(1 << 16, out);
        out.write_all(self.how_to_build(weights).as_bytes())?;
        let declaration = format!("@{} = external ", self.weights_symbol());
        for line in module.print_to_string().to_string_lossy().lines() {
            if weights == Weights::Included && line.starts_with(&declaration) {
                self.write_weights(&mut out)?;
            } else {
                writeln!(out, "{line}")?;
            }
        }
        Ok(out.flush()?)
    }

    fn how_to_build(&self, weights: Weights) -> String {
        let triple = &self.machine.triple;
        let relocation = if triple.hosted { "pic" } else { "static" };
        let flags = match triple.architecture {
            Architecture::Portable => " -mtriple=TRIPLE -mcpu=CPU",
            _ => "",
        };
        let advice = match weights {
            Weights::Included => format!(
                "; It is the whole program. To get an object that replaces firnc's under the same header:\n\
                 ;   llc-22 -filetype=obj -relocation-model={relocation}{flags} THIS.ll -o model.o"
            ),
            Weights::Omitted => {
                "; The weights are left out, so it is for reading and does not link.".into()
            }
        };
        format!("; LLVM IR from firnc, for LLVM 22.\n{advice}\n\n")
    }

    /// LLVM's own printer takes ten times as long, and two more copies.
    fn write_weights(&self, out: &mut dyn Write) -> io::Result<()> {
        let (symbol, bytes) = (self.weights_symbol(), self.weights.bytes());
        write!(out, "@{symbol} = internal externally_initialized constant [{bytes} x i8] c\"")?;
        self.weights.write(&mut Escaped(out))?;
        writeln!(out, "\", align {}", weights::ALIGNMENT)
    }

    pub fn write_assembly(&self, weights: Weights, out: &mut dyn Write) -> Result<()> {
        let session = Session::new(&self.machine);
        let module = self.main_unit(&session, false)?;
        self.optimize(&session, &module)?;
        if weights == Weights::Included {
            let mut bytes = Vec::with_capacity(self.weights.bytes());
            self.weights.write(&mut bytes)?;
            self.define_weights(&module, || session.context.const_string(&bytes, false).into());
        }
        let mut written = Ok(());
        session.generate(&module, Output::CommentedAssembly, &mut |_, text| {
            if written.is_ok() {
                written = out.write_all(text);
            }
        })?;
        Ok(written?)
    }

    /// One for each function of the first entry's most capable version, in the module's order.
    pub fn listings(&self) -> Result<Vec<Listing>> {
        let Some(version) = self.versions().next() else { return Ok(Vec::new()) };
        let listing = |index, function: &Function| {
            let session = Session::new(&self.machine);
            let module = self.kernel_unit(&session, &[(version, index)])?;
            let ir = module.print_to_string().to_string();
            Ok(Listing {
                name: function.name.clone(),
                ir,
                assembly: session.generate_text(&module, Output::CommentedAssembly)?,
            })
        };
        in_parallel(&version.module.functions, listing)
    }
}

/// Writes bytes as the inside of a string in LLVM IR.
struct Escaped<'a>(&'a mut dyn Write);

impl Write for Escaped<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(1 << 16)];
        let digit = |value: u8| b"0123456789ABCDEF"[usize::from(value)];
        let text: Vec<_> =
            bytes.iter().map(|byte| [b'\\', digit(byte >> 4), digit(byte & 15)]).collect();
        self.0.write_all(text.as_flattened())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
