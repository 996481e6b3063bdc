//! The one way from a model to an object, which every subcommand takes all or part of.

use crate::custom::UserKernels;
use crate::dump::{Dump, Report};
use crate::emit::{self, ClassName};
use crate::interface::{Member, as_real};
use crate::passes::{self, IMPORT, LOWER, UserPass};
use crate::progress::Progress;
use crate::text::Text;
use crate::{Executable, Interface, Model, XlaFlags, counters};
use firnc_base::{
    Literal, Observer, Pipeline, Result, Shape, Signature, Step, Target, ensure, error,
};
use firnc_hlo as hlo;
use firnc_llvm::{Entry, Machine, Memory, Object, Program};
use firnc_loops as loops;
use firnc_lower::{Kernel, Lowered, Options};
use std::sync::Arc;

/// The name of the entry point when the user names none and has no class.
pub(crate) const DEFAULT_ENTRY: &str = "firnc_run_model";

/// How to compile. One compiler serves any number of models.
pub struct Compiler {
    pub machine: Machine,
    pub options: Options,
    pub flags: XlaFlags,
    /// Stands for the module's name in dumps.
    pub(crate) dump_name: Option<String>,
    pub(crate) progress: Progress,
    pub(crate) user_kernels: UserKernels,
    hlo_passes: Vec<UserPass<hlo::Module>>,
    loops_passes: Vec<UserPass<loops::Module>>,
}

/// A model as machine code.
pub struct Compiled {
    pub(crate) interface: Interface,
    pub(crate) program: Program,
    pub(crate) object: Object,
    pub(crate) report: Option<Report>,
    target: Target,
}

impl Compiled {
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// The object file, with the code and the weights.
    pub fn object(&self) -> Vec<u8> {
        self.object.to_bytes()
    }

    /// The header for C, and with a class also for C++.
    pub fn header(&self, class: Option<&ClassName>) -> Result<String> {
        emit::header(&self.interface, class, &self.target, self.object.stack_bytes)
    }

    pub(crate) fn load(self) -> Result<Executable> {
        let object = self.object();
        drop(self);
        Executable::from_object(&object)
    }
}

impl Compiler {
    pub fn new(machine: Machine) -> Self {
        Self {
            machine,
            options: Options::default(),
            flags: XlaFlags::default(),
            dump_name: None,
            progress: Progress::hidden(),
            user_kernels: UserKernels::default(),
            hlo_passes: Vec::new(),
            loops_passes: Vec::new(),
        }
    }

    /// Compiles a model into a function named `entry`.
    pub fn compile(&self, model: Model, entry: &str) -> Result<Compiled> {
        let mut job = self.job(&model.module.name)?;
        let plan = job.plan(model)?;
        job.generate(plan, entry)
    }

    /// Adds a pass on HLO after the one named `after`, or first if that is `"import"`. The verifier
    /// runs after it.
    pub fn add_hlo_pass(
        &mut self,
        name: &str,
        after: &str,
        transform: impl Fn(hlo::Module) -> Result<hlo::Module> + Send + Sync + 'static,
    ) -> Result<()> {
        self.check_place(name, after, &self.hlo_places())?;
        let transform = Arc::new(transform);
        self.hlo_passes.push(UserPass { name: name.into(), after: after.into(), transform });
        Ok(())
    }

    /// Adds a pass on loop IR after the one named `after`, or first if that is `"lower"`. It runs
    /// once for each CPU that the object has code for, and the verifier runs after it.
    pub fn add_loops_pass(
        &mut self,
        name: &str,
        after: &str,
        transform: impl Fn(loops::Module) -> Result<loops::Module> + Send + Sync + 'static,
    ) -> Result<()> {
        self.check_place(name, after, &self.loops_places())?;
        let transform = Arc::new(transform);
        self.loops_passes.push(UserPass { name: name.into(), after: after.into(), transform });
        Ok(())
    }

    fn check_place(&self, name: &str, after: &str, places: &[String]) -> Result<()> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        ensure!(
            !name.is_empty() && name.chars().all(is_plain),
            "a pass's name has only letters, digits, `-` and `_`, unlike {name:?}"
        );
        let all = self.places();
        ensure!(all.iter().all(|other| other != name), "there is a pass `{name}` already");
        if places.iter().any(|place| place == after) {
            return Ok(());
        }
        ensure!(all.iter().all(|other| other != after), "`{after}` is a pass on the other IR");
        Err(no_such_pass(after, &all))
    }

    /// The name of everything that a pass can go after.
    pub(crate) fn places(&self) -> Vec<String> {
        [self.hlo_places(), self.loops_places()].concat()
    }

    pub(crate) fn hlo_places(&self) -> Vec<String> {
        places(IMPORT, self.hlo_pipelines())
    }

    fn loops_places(&self) -> Vec<String> {
        places(LOWER, self.loops_pipelines(&self.machine.target()))
    }

    pub(crate) fn hlo_pipelines(&self) -> Vec<Pipeline<hlo::Module>> {
        let optimize = match self.options.share_weights {
            true => firnc_optimize::pipeline_for_shared_weights(),
            false => firnc_optimize::pipeline(),
        };
        let mut pipelines = vec![optimize, firnc_lower::pipeline()];
        passes::insert(&mut pipelines, IMPORT, &self.hlo_passes);
        pipelines
    }

    pub(crate) fn loops_pipelines(&self, target: &Target) -> Vec<Pipeline<loops::Module>> {
        let mut pipelines = vec![loops::pipeline(target)];
        passes::insert(&mut pipelines, LOWER, &self.loops_passes);
        pipelines
    }

    /// Starts on the module `name`, with the dumps that the flags ask for.
    pub(crate) fn job(&self, name: &str) -> Result<Job<'_>> {
        self.job_with_suffix(name, "")
    }

    /// The suffix tells the dumps of an object's entries apart.
    pub(crate) fn job_with_suffix(&self, name: &str, suffix: &str) -> Result<Job<'_>> {
        let name = &format!("{}{suffix}", self.dump_name.as_deref().unwrap_or(name));
        Ok(Job {
            dump: Dump::new(&self.flags, name)?,
            ..self.side_job().with(self.options.clone())
        })
    }

    /// Starts on a module of firnc's own making, which is neither dumped nor profiled.
    pub(crate) fn side_job(&self) -> Job<'_> {
        let options = self.options.coarse();
        Job { compiler: self, machine: &self.machine, options, dump: None, swaps: false }
    }

    /// Takes a user's HLO kernel through the passes.
    pub(crate) fn prepare(&self, entry: hlo::Computation) -> Result<hlo::Computation> {
        let kernel = hlo::Module { name: "replacement".into(), entry };
        Ok(self.side_job().run(self.hlo_pipelines(), kernel, false)?.entry)
    }

    /// Compiles and loads optimised HLO of firnc's own making.
    pub(crate) fn executable(&self, entry: hlo::Computation) -> Result<Executable> {
        self.optimized_executable(&Model::from_hlo(hlo::Module { name: "part".into(), entry }))
    }

    /// Compiles and loads a model. Of the optional HLO passes, only those among the first `count` run.
    pub(crate) fn partly_optimized(&self, model: Model, count: usize) -> Result<Executable> {
        let (mut pipelines, mut seen) = (self.hlo_pipelines(), 0);
        for pipeline in &mut pipelines {
            pipeline.passes.retain(|pass| {
                seen += 1;
                seen <= count || pass.required
            });
        }
        self.optimized_executable(&Model {
            module: self.side_job().run(pipelines, model.module, false)?,
            ..model
        })
    }

    fn optimized_executable(&self, optimized: &Model) -> Result<Executable> {
        let mut job = self.side_job();
        let plan = job.lower(optimized, false)?;
        job.generate(plan, DEFAULT_ENTRY)?.load()
    }
}

fn places<M>(start: &str, pipelines: Vec<Pipeline<M>>) -> Vec<String> {
    let passes = pipelines.into_iter().flat_map(|pipeline| pipeline.passes);
    std::iter::once(start.into()).chain(passes.map(|pass| pass.name)).collect()
}

pub(crate) fn no_such_pass(name: &str, known: &[String]) -> firnc_base::Error {
    error!("there is no pass `{name}`")
        .help("`firnc opt --list_passes` lists them")
        .suggest(name, known.iter().map(String::as_str))
}

/// A model as loop IR.
pub(crate) struct Plan {
    pub signature: Signature,
    /// One for each of the machine's targets.
    pub versions: Vec<loops::Module>,
    /// Those of the first version. Loop IR that came as text has none.
    pub kernels: Vec<Kernel>,
    pub counters: Vec<String>,
    pub report: Option<Report>,
    pub member: Member,
    /// The object's other entries, if this is the first.
    pub others: Vec<Plan>,
}

/// The compiling of one module, a stage at a time. Each stage frees what the one before made.
pub(crate) struct Job<'a> {
    compiler: &'a Compiler,
    machine: &'a Machine,
    options: Options,
    dump: Option<Dump<'a>>,
    /// Whether the user's replacements go into the loop IR, rather than being in the HLO.
    swaps: bool,
}

impl<'a> Job<'a> {
    pub(crate) fn on(self, machine: &'a Machine) -> Self {
        Self { machine, ..self }
    }

    pub(crate) fn with(self, options: Options) -> Self {
        Self { options, ..self }
    }

    pub(crate) fn dump(&self) -> Option<&Dump<'a>> {
        self.dump.as_ref()
    }

    pub(crate) fn plan(&mut self, model: Model) -> Result<Plan> {
        let model = self.optimize(model)?;
        self.lower(&model, self.compiler.flags.xla_hlo_profile)
    }

    pub(crate) fn optimize(&mut self, model: Model) -> Result<Model> {
        let model = self.run_hlo_passes(model)?;
        self.replace_kernels(model)
    }

    /// The first half of [`Self::optimize`].
    pub(crate) fn run_hlo_passes(&mut self, Model { module, signature }: Model) -> Result<Model> {
        self.dump.iter().try_for_each(|dump| dump.hlo("before_optimizations", &module))?;
        Ok(Model { module: self.run(self.compiler.hlo_pipelines(), module, true)?, signature })
    }

    /// The second half. Kernels are formed in lowering, so finding them takes a lowering of its own.
    pub(crate) fn replace_kernels(&mut self, mut model: Model) -> Result<Model> {
        let (compiler, module) = (self.compiler, &mut model.module);
        if compiler.user_kernels.has_replacements() {
            let (entry, kernels) = (&module.entry, self.generated_kernels(module)?);
            let replaced =
                compiler.user_kernels.replace(entry, &kernels, &|it| compiler.prepare(it))?;
            self.swaps = self.versions().all(|(target, options)| {
                // A schedule may name a kernel that is only there once HLO has been replaced.
                let extract = |is_wanted: &dyn Fn(&str) -> bool| {
                    firnc_lower::excerpts(module, &target, &options, is_wanted).unwrap_or_default()
                };
                compiler.user_kernels.can_swap(extract)
            });
            if !self.swaps {
                module.entry = replaced;
            }
        }
        self.dump.iter().try_for_each(|dump| dump.hlo("cpu_after_optimizations", module))?;
        Ok(model)
    }

    /// Those of HLO in which none has been replaced.
    pub(crate) fn generated_kernels(&self, module: &hlo::Module) -> Result<Vec<Kernel>> {
        Ok(firnc_lower::lower(module, &self.machine.target(), &self.options.coarse())?.kernels)
    }

    /// A tile suits one CPU, so it is for the first version only.
    fn versions(&self) -> impl Iterator<Item = (Target, Options)> + use<> {
        let targets = self.machine.targets();
        let first = Options { siblings: targets.clone(), ..self.options.clone() };
        targets.into_iter().zip(std::iter::successors(Some(first), |it| Some(it.coarse())))
    }

    /// One kernel of optimised HLO as a program of its own.
    pub(crate) fn excerpt(&self, model: &Model, name: &str) -> Result<loops::Module> {
        let target = self.machine.target();
        let found = firnc_lower::excerpts(&model.module, &target, &self.options, |it| it == name)?;
        let mut module = found.into_iter().next().expect("the model has the kernel");
        self.compiler.user_kernels.splice(&mut module);
        Ok(module)
    }

    /// Takes optimised HLO.
    pub(crate) fn lower(&self, model: &Model, with_counters: bool) -> Result<Plan> {
        self.compiler.progress.show("generating kernels");
        let mut plan = Plan::of(model.signature.clone(), Vec::new());
        let (mut calls, targets) = (Vec::new(), self.machine.targets());
        for (position, (target, mut options)) in self.versions().enumerate() {
            // Lowering again would give the same code, and pack all the weights for nothing.
            if position > 1
                && lacks_only_unused(&target, &targets[position - 1], &plan.versions[position - 1])
            {
                plan.versions.extend_from_within(position - 1..);
                calls.extend_from_within(position - 1..);
                continue;
            }
            options.packed.extend(plan.constants());
            let mut lowered = firnc_lower::lower(&model.module, &target, &options)?;
            if self.swaps {
                self.compiler.user_kernels.swap(&mut lowered.module, &lowered.kernels);
            }
            self.compiler.user_kernels.splice(&mut lowered.module);
            match (plan.versions.first(), &self.dump) {
                (Some(first), _) => lowered.module.share_constants(first),
                (None, Some(dump)) => plan.report = dump.lowered(model, &lowered)?,
                (None, None) => {}
            }
            let Lowered { module, kernels, .. } = lowered;
            plan.versions.push(module);
            calls.push(kernels);
        }
        if with_counters {
            plan.counters = counters::instrument(&mut plan.versions, &calls);
        }
        plan.kernels = calls.swap_remove(0);
        Ok(plan)
    }

    pub(crate) fn generate(&mut self, mut plan: Plan, entry: &str) -> Result<Compiled> {
        let mut report = plan.report.take();
        let (interface, program) = self.link(plan, entry)?;
        self.compiler.progress.show("generating machine code");
        let object = program.object()?;
        if let Some(report) = &mut report {
            report.add_listings(program.listings()?);
        }
        if let Some(dump) = &self.dump {
            report.iter().try_for_each(|report| dump.page(report))?;
            dump.compiled(&program, &object)?;
        }
        Ok(Compiled { interface, program, object, report, target: self.machine.target() })
    }

    pub(crate) fn link(&mut self, mut plan: Plan, name: &str) -> Result<(Interface, Program)> {
        let others = std::mem::take(&mut plan.others);
        let (mut interface, first) = self.entry(plan, name)?;
        let mut entries = vec![first];
        for plan in others {
            let (other, entry) = self.compiler.side_job().on(self.machine).entry(plan, name)?;
            interface.others.push(other);
            entries.push(entry);
        }
        Ok((
            interface,
            Program::new(self.machine, entries, self.compiler.user_kernels.libraries())?,
        ))
    }

    /// Runs the passes on each version, and puts the versions behind one entry point.
    fn entry(&mut self, plan: Plan, name: &str) -> Result<(Interface, Entry)> {
        let Plan { signature, versions: lowered, counters, member, .. } = plan;
        let name = format!("{name}{}", member.suffix());
        let mut versions = Vec::new();
        for (module, target) in lowered.into_iter().zip(self.machine.targets()) {
            let pipelines = self.compiler.loops_pipelines(&target);
            versions.push(self.run(pipelines, module, versions.is_empty())?);
        }

        let Compiler { user_kernels, .. } = self.compiler;
        let memory = Memory::of(&versions, &user_kernels.libraries());
        let mut interface =
            Interface { member, ..Interface::new(&name, signature, counters, &versions, memory) };
        interface.max_workers = interface.max_workers.max(user_kernels.max_workers());
        interface.custom_calls.retain(|target, _| !user_kernels.defines(target));
        let description = interface.describe();
        Ok((interface, Entry { name, versions, description }))
    }

    fn run<M: Text>(&mut self, pipelines: Vec<Pipeline<M>>, module: M, dumped: bool) -> Result<M> {
        let dump = self.dump.as_mut().filter(|_| dumped);
        let mut watcher =
            Watcher { compiler: self.compiler, dump, layout: layout(&module), before: None };
        pipelines.iter().try_fold(module, |module, pipeline| pipeline.run(module, &mut watcher))
    }
}

impl Plan {
    pub(crate) fn constants(&self) -> impl Iterator<Item = Literal> {
        self.versions.iter().flat_map(|module| &module.constants).map(|it| it.data.clone())
    }

    pub(crate) fn from_loops(module: loops::Module, machine: &Machine) -> Self {
        Self::of(module.signature(), vec![module; machine.targets().len()])
    }

    pub(crate) fn of(signature: Signature, versions: Vec<loops::Module>) -> Self {
        let (kernels, counters, report, member, others) = Default::default();
        Self { signature, versions, kernels, counters, report, member, others }
    }
}

/// Whether a target is another but for products of bytes, of which that one's `code` has none.
fn lacks_only_unused(target: &Target, other: &Target, code: &loops::Module) -> bool {
    let mut is_used = false;
    for function in &code.functions {
        function.body.walk(&mut |it| is_used |= matches!(it.op, loops::Op::ByteProducts(..)));
    }
    !is_used && *other == Target { byte_products: true, ..target.clone() }
}

/// The arguments and results as they lie in memory.
fn layout(module: &impl Text) -> [Vec<Shape>; 2] {
    let Signature { arguments, results } = module.signature();
    [arguments, results].map(|ports| ports.iter().map(|port| as_real(&port.shape)).collect())
}

/// Applies the pass flags and the dump flags.
struct Watcher<'a, 'b, M> {
    compiler: &'a Compiler,
    dump: Option<&'a mut Dump<'b>>,
    /// What no pass may change, since the header states it.
    layout: [Vec<Shape>; 2],
    /// The module before the pass, if only a change is to be dumped.
    before: Option<M>,
}

impl<M: Text> Observer<M> for Watcher<'_, '_, M> {
    fn enables(&self, pass: &str) -> bool {
        self.compiler.flags.enables(pass)
    }

    fn before(&mut self, step: Step, module: &M) -> Result<()> {
        self.compiler.progress.show(format_args!("{}: {}", step.pipeline, step.pass));
        let needs_copy = self.dump.is_some() && self.compiler.flags.dumps_only_changes();
        self.before = needs_copy.then(|| module.clone());
        Ok(())
    }

    fn after(&mut self, step: Step, module: &M) -> Result<()> {
        let is_kept = layout(module) == self.layout;
        ensure!(is_kept, "pass `{}` changed the model's arguments or results", step.pass);
        match &mut self.dump {
            Some(dump) if self.before.take().as_ref() != Some(module) => dump.step(step, module),
            _ => Ok(()),
        }
    }
}
