"""The rule that runs firnc.

The sandbox and the caches keep only declared outputs, so every action has a folder for dumps
among them. `NAME.dump` is the output group `dump`. If the build is seen to ask for dumps, the one
action fills it; otherwise a second action does, which runs only when the group is wanted.
"""

load(":toolchain.bzl", "TOOLCHAINS", "compiler")
load(":triple.bzl", "TRIPLE_ATTRS", "target_triple")

def _checkpoint_prefix(files):
    chief = [file for file in files if file.extension == "index"] or files
    if len(chief) != 1:
        fail("a checkpoint is one file, or an .index and its .data-* files, not %s" % [f.basename for f in files])
    return chief[0].path

def _expand(ctx, text):
    """Expands what a genrule would, since tfcompile's flags were part of one."""
    folder = ctx.outputs.header.dirname
    text = ctx.expand_location(text, ctx.attr.data)
    return ctx.expand_make_variables("flags", text, {"@D": folder, "RULEDIR": folder})

def _users_flags(ctx):
    return ctx.tokenize(_expand(ctx, ctx.attr.flags_text)) + [_expand(ctx, f) for f in ctx.attr.flags]

def _model_flags(ctx):
    flags = {
        "graph": ctx.file.graph.path,
        "config": ctx.file.config and ctx.file.config.path,
        "checkpoint_path": ctx.files.checkpoint and _checkpoint_prefix(ctx.files.checkpoint),
        "cpp_class": ctx.attr.cpp_class,
        "entry_point": ctx.attr.entry_point,
        "target_triple": target_triple(ctx),
        "target_cpu": ",".join(ctx.attr.target_cpus),
        "batch_sizes": ",".join([str(size) for size in ctx.attr.batch_sizes]),
        "schedule": ctx.file.schedule and ctx.file.schedule.path,
    }
    return ["--%s=%s" % (name, value) for name, value in flags.items() if value]

def _run(ctx, flags, outputs, dump, verb):
    tool = ctx.attr.tool[DefaultInfo].files_to_run if ctx.attr.tool else compiler(ctx)
    files = ctx.files
    fixed = ctx.configuration.default_shell_env
    ctx.actions.run(
        executable = tool,
        arguments = ["compile"] + flags + ["--declared_dump_dir=" + dump.path],
        inputs = files.graph + files.config + files.checkpoint + files.schedule + files.data,
        outputs = outputs + [dump],
        # This lets in --action_env=XLA_FLAGS. It would also let in two of the user's own
        # variables, which would keep machines from sharing a cache.
        use_default_shell_env = True,
        env = {
            "LD_LIBRARY_PATH": fixed.get("LD_LIBRARY_PATH", ""),
            "PATH": fixed.get("PATH", "/usr/local/bin:/usr/bin:/bin"),
        },
        mnemonic = "Firnc" + verb,
        progress_message = "%s %s with firnc" % (verb, ctx.file.graph.short_path),
    )

def _names_a_dump_folder(ctx, flags):
    words = " ".join([ctx.configuration.default_shell_env.get("XLA_FLAGS", "")] + flags).split(" ")
    folders = [word.partition("=")[2] for word in words if word.startswith("--xla_dump_to=")]
    return folders and folders[-1] not in ["", "-"]

def _firnc_compile(ctx):
    flags = _model_flags(ctx) + _users_flags(ctx)
    named = {
        "header": ctx.outputs.header,
        "function_object": ctx.outputs.object,
        "metadata_object": ctx.outputs.metadata_object,
        "test_program": ctx.outputs.test_program,
        "benchmark_program": ctx.outputs.benchmark_program,
    }
    outputs = [file for file in named.values() if file]
    output_flags = ["--out_%s=%s" % (name, file.path) for name, file in named.items() if file]

    stem = ctx.outputs.header.basename.removesuffix(".h")
    dump = ctx.actions.declare_directory(stem + ".dump", sibling = ctx.outputs.header)
    to_dump = ["--xla_dump_to=" + dump.path]
    is_asked = _names_a_dump_folder(ctx, flags)
    if is_asked or ctx.attr.dump:
        _run(ctx, ([] if is_asked else to_dump) + flags + output_flags, outputs, dump, "Compiling")
        shown = dump
    else:
        # XLA_FLAGS can still ask, unseen, if it is inherited from the shell or names a file.
        shown = ctx.actions.declare_directory(stem + ".xla_flags_dump", sibling = dump)
        _run(ctx, flags + output_flags, outputs, shown, "Compiling")
        _run(ctx, flags + to_dump + ["--output_prefix=%s/%s" % (dump.path, stem)], [], dump, "Dumping")
    return [
        DefaultInfo(files = depset([ctx.outputs.header, ctx.outputs.object, shown])),
        OutputGroupInfo(dump = depset([dump])),
    ]

firnc_compile = rule(
    implementation = _firnc_compile,
    attrs = TRIPLE_ATTRS | {
        "graph": attr.label(mandatory = True, allow_single_file = True),
        "config": attr.label(allow_single_file = True),
        "checkpoint": attr.label_list(allow_files = True),
        "schedule": attr.label(allow_single_file = True),
        "data": attr.label_list(allow_files = True),
        "cpp_class": attr.string(),
        "entry_point": attr.string(),
        "target_cpus": attr.string_list(),
        "batch_sizes": attr.int_list(),
        "flags": attr.string_list(),
        "flags_text": attr.string(),
        "dump": attr.bool(),
        "tool": attr.label(allow_files = True, executable = True, cfg = "exec"),
        "header": attr.output(mandatory = True),
        "object": attr.output(mandatory = True),
        "metadata_object": attr.output(),
        "test_program": attr.output(),
        "benchmark_program": attr.output(),
    },
    toolchains = TOOLCHAINS,
)
