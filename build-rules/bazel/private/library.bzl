"""The targets that are made of one model."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load(":compile.bzl", "firnc_compile")

def _with_dumps(ctx):
    compiled = ctx.attr.compiled
    runfiles = ctx.attr.library[DefaultInfo].default_runfiles
    return [
        DefaultInfo(files = compiled[DefaultInfo].files, runfiles = runfiles),
        ctx.attr.library[CcInfo],
        compiled[OutputGroupInfo],
    ]

# A cc_library cannot be given an output group, so this stands in front of it.
_firnc_library = rule(
    implementation = _with_dumps,
    attrs = {"compiled": attr.label(), "library": attr.label(providers = [CcInfo])},
    provides = [CcInfo],
)

_COMMON = ["compatible_with", "features", "tags", "target_compatible_with", "testonly", "visibility"]

_STANDARD = select({
    Label("@platforms//os:windows"): [],
    "//conditions:default": ["-std=c++17"],
})

_THREADS = select({
    Label("@platforms//os:linux"): ["-pthread"],
    "//conditions:default": [],
})

def _kernel_flags(flag, kernels):
    return [
        "--%s=%s=$(location %s)" % (flag, name.replace("$", "$$"), file)
        for name, file in kernels.items()
    ]

def firnc_library(
        name,
        graph,
        cpp_class = None,
        custom_kernels = {},
        replace_kernels = {},
        flags = [],
        data = [],
        deps = [],
        copts = [],
        gen_test = True,
        gen_benchmark = True,
        **kwargs):
    """Compiles a model into the C++ library `name`, whose header is `name.h`.

    Args:
      name: The library. With a class there are also `name_test` and `name_benchmark`.
      graph: A GraphDef, a SavedModel's saved_model.pb, or HLO text.
      cpp_class: The class to generate, such as `myns::Model`.
      custom_kernels: From a custom call's target, an op type or a node to its kernel's file.
      replace_kernels: From a generated kernel's name to the file to use in its place.
      flags: Other flags of `firnc compile`. `$(location)` finds what is in `data`.
      data: Other files that firnc reads, such as a SavedModel's variables.
      deps: C++ libraries that define the model's custom calls.
      copts: For the test and the benchmark.
      gen_test: Whether to make `name_test`.
      gen_benchmark: Whether to make `name_benchmark`.
      **kwargs: `config`, `checkpoint`, `schedule`, `entry_point`, `target_triple`, `target_cpus`,
        `batch_sizes`, `dump`, and the attributes that all rules have.
    """
    common = {key: kwargs.pop(key) for key in _COMMON if key in kwargs}
    test = name + "_test" if cpp_class and gen_test else None
    benchmark = name + "_benchmark" if cpp_class and gen_benchmark else None
    kernels = {file: None for file in custom_kernels.values() + replace_kernels.values()}
    kwargs.setdefault("object", name + ".o")
    firnc_compile(
        name = "gen_" + name,
        graph = graph,
        cpp_class = cpp_class,
        flags = _kernel_flags("custom_kernel", custom_kernels) +
                _kernel_flags("replace_kernel", replace_kernels) + flags,
        data = kernels.keys() + data,
        header = name + ".h",
        test_program = test and test + ".cc",
        benchmark_program = benchmark and benchmark + ".cc",
        **(kwargs | common)
    )
    cc_library(
        name = name + "_cc",
        srcs = [kwargs["object"]],
        hdrs = [name + ".h"],
        linkopts = _THREADS,
        linkstatic = True,
        deps = deps,
        **common
    )
    _firnc_library(name = name, compiled = "gen_" + name, library = name + "_cc", **common)

    program = common | {"deps": [name], "copts": _STANDARD + copts}
    if test:
        cc_test(name = test, srcs = [test + ".cc"], **(program | {"testonly": True}))
    if benchmark:
        cc_binary(name = benchmark, srcs = [benchmark + ".cc"], **program)
