//! One kernel file: how it is read, and how HLO calls it.

use super::clang;
use super::declaration::{Declaration, Shapes};
use super::provenance::provenance_in;
use crate::Interface;
use crate::files::{extension, in_file, read};
use crate::text::Text;
use firnc_base::{Context, Port, Result, Signature, ensure, error};
use firnc_hlo::{self as hlo, Builder, Computation, CustomCall, CustomCallApi, Op, Value};
use firnc_llvm::{Library, Machine, Memory};
use firnc_loops as loops;
use std::path::Path;

pub(super) struct Kernel {
    /// For messages.
    pub file: String,
    /// The target of the custom calls that are tied to it.
    pub symbol: String,
    /// C and LLVM IR have none unless they are declared.
    pub shapes: Option<Shapes>,
    pub body: Body,
    /// The comment by which `firnc extract` said what it computes, if that is still there.
    pub provenance: Option<String>,
}

pub(super) enum Body {
    Hlo(Computation),
    Loops(loops::Module),
    /// A C function, and the number of its parameters.
    Function {
        library: Library,
        parameters: usize,
    },
    /// LLVM IR that firnc wrote.
    Program {
        library: Library,
        max_workers: usize,
    },
}

impl Kernel {
    /// No other kernel has the same `number`.
    pub(super) fn read(
        target: &str,
        path: &Path,
        declared: Option<Declaration>,
        number: usize,
        machine: &Machine,
    ) -> Result<Self> {
        let (file, mut symbol) = (path.display().to_string(), target.to_string());
        let (signature, body) = match extension(path).as_str() {
            "hlo" | "txt" => {
                let module = hlo::Module::read(path)?;
                (module.signature(), Body::Hlo(module.entry))
            }
            "loops" => {
                let module = loops::Module::read(path)?;
                (module.signature(), Body::Loops(module))
            }
            "c" => {
                let declared = declarations(path, &read(path)?, declared)?;
                let library = Library::new(file, clang::compile(path, machine)?);
                return Self::function(target, library, declared, machine);
            }
            "ll" | "bc" => {
                let library = Library::new(file.clone(), read(path)?);
                let Some(description) = library.description(machine)? else {
                    let declared = declarations(path, &library.bytes, declared)?;
                    return Self::function(target, library, declared, machine);
                };
                let Interface {
                    entry,
                    signature,
                    scratch_bytes,
                    worker_bytes,
                    max_workers,
                    counters,
                    ..
                } = Interface::parse(&description).at(|| &file)?;
                ensure!(counters.is_empty(), "{file}: a kernel cannot have profile counters");
                let (results, memory) =
                    (signature.results.len(), Memory { scratch_bytes, worker_bytes });
                symbol = format!("firnc_kernel{number}");
                let library =
                    library.behind_custom_call(machine, &entry, results, memory, &symbol)?;
                (signature, Body::Program { library, max_workers })
            }
            _ => return Err(error!("{file}: a kernel is a .hlo, .loops, .c, .ll or .bc file")),
        };
        ensure!(declared.is_none(), "{file} has its own signature, so it takes no declaration");
        let provenance = provenance_in(&read(path)?);
        Ok(Self { file, symbol, shapes: Some(shapes(signature)), body, provenance })
    }

    /// The function is the one named `target`, or else the only one that is declared.
    fn function(
        target: &str,
        library: Library,
        mut declared: Vec<Declaration>,
        machine: &Machine,
    ) -> Result<Self> {
        let (file, functions) = (library.name.clone(), library.functions(machine)?);
        if functions.contains_key(target) || declared.len() > 1 {
            declared.retain(|declaration| declaration.function == target);
        }
        let (symbol, shapes) = match declared.pop() {
            Some(Declaration { function, shapes }) => (function, Some(shapes)),
            None => (target.into(), None),
        };
        let Some(&parameters) = functions.get(&symbol) else {
            return Err(error!("{file} exports no function `{symbol}`")
                .help("to use one of another name, declare it: `// firnc: name(f32[4]) -> f32[4]`")
                .suggest(&symbol, functions.keys().map(String::as_str)));
        };
        Ok(Self {
            file,
            symbol,
            shapes,
            body: Body::Function { library, parameters },
            provenance: None,
        })
    }

    pub(super) fn library(&self) -> Option<&Library> {
        match &self.body {
            Body::Function { library, .. } | Body::Program { library, .. } => Some(library),
            Body::Hlo(_) | Body::Loops(_) => None,
        }
    }

    /// Builds what `call` becomes. HLO is inlined, once it has been through `prepare`.
    pub(super) fn call(
        &self,
        builder: &mut Builder,
        caller: &str,
        call: &CustomCall,
        operands: &[Value],
        prepare: impl FnOnce(&Computation) -> Result<Computation>,
    ) -> Result<Vec<Value>> {
        let arguments = builder.shapes(operands.iter().copied());
        let given = Shapes { arguments, results: call.results.clone() };
        self.shapes.iter().try_for_each(|own| own.check(&given, caller, &self.file))?;

        let mut call = CustomCall { target: self.symbol.clone(), ..call.clone() };
        match self.body {
            Body::Hlo(ref body) => return builder.inline(&prepare(body)?, operands),
            Body::Loops(_) => {}
            Body::Function { parameters, .. } => call.api = self.api(parameters, call.api)?,
            Body::Program { .. } => call.api = CustomCallApi::StatusReturning,
        }
        let inst = builder.push(Op::CustomCall(call.into()), operands)?;
        Ok(builder.values(inst).collect())
    }

    /// A function is called as it is written, so that one file serves any kind of node. But three
    /// parameters are more often a pointer for each array than XLA's signature with a status.
    fn api(&self, parameters: usize, asked: CustomCallApi) -> Result<CustomCallApi> {
        let Self { file, symbol, .. } = self;
        match (parameters, asked) {
            (2, _) => Ok(CustomCallApi::Original),
            (3, CustomCallApi::StatusReturning) => Ok(asked),
            (5, _) => Ok(CustomCallApi::StatusReturningUnified),
            _ => {
                Err(error!("{file}: `{symbol}` has {parameters} parameters, unlike a custom call")
                    .help(format!(
                        "write `void {symbol}(void *out, const void **in)`, or with `const char \
                     *opaque, size_t length, XlaCustomCallStatus *status` after those"
                    )))
            }
        }
    }
}

/// One from the command line stands for all those in the file.
fn declarations(path: &Path, bytes: &[u8], given: Option<Declaration>) -> Result<Vec<Declaration>> {
    let text = String::from_utf8_lossy(bytes);
    match given {
        Some(declaration) => Ok(vec![declaration]),
        None => in_file(path, Declaration::all_in(text.trim_start_matches('\u{feff}'))),
    }
}

fn shapes(Signature { arguments, results }: Signature) -> Shapes {
    let of = |ports: Vec<Port>| ports.into_iter().map(|port| port.shape).collect();
    Shapes { arguments: of(arguments), results: of(results) }
}
