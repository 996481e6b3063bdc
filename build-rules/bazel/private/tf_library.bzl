"""TensorFlow's macro, in terms of `firnc_library`."""

load(":library.bzl", "firnc_library")

def _entry_point(name):
    path = "__xla_%s__%s" % (native.package_name(), name)
    return "".join([c if c.isalnum() else "_" for c in path.elems()])

def _text_and_list(flags):
    return (flags, []) if type(flags) == "string" else ("", flags or [])

def _checkpoint(prefix):
    """TensorFlow's attribute is one label, but a V2 checkpoint is an index and its shards."""
    if type(prefix) != "string" or prefix.startswith(("//", "@")):
        return [prefix]
    stem = prefix.removeprefix(":").removesuffix(".index")
    return native.glob([stem + ".index", stem + ".data-*"], allow_empty = True) or [prefix]

# buildifier: disable=unused-variable
def tf_library(
        name,
        graph,
        config,
        debug_info = None,
        freeze_checkpoint = None,
        freeze_saver = None,
        cpp_class = None,
        gen_test = True,
        gen_benchmark = True,
        gen_compiler_log = False,
        visibility = None,
        testonly = None,
        tfcompile_flags = None,
        tfcompile_tool = None,
        include_standard_runtime_deps = True,
        enable_xla_hlo_profiling = False,
        enable_tracemes = False,
        mlir_components = "None",
        deps = None,
        tags = [],
        copts = [],
        xla_flags = None,
        **kwargs):
    """Takes the attributes of TensorFlow's `tf_library`, and also those of `firnc_library`.

    `debug_info`, `freeze_saver`, `include_standard_runtime_deps`, `enable_tracemes` and
    `mlir_components` steer parts of TensorFlow that firnc does without, and have no effect.
    `gen_compiler_log` is `dump`.
    """
    if not cpp_class:
        fail("tf_library needs a cpp_class")
    xla_text, xla_list = _text_and_list(xla_flags)
    own_text, own_list = _text_and_list(tfcompile_flags)
    if tfcompile_tool and not str(tfcompile_tool).endswith("//tensorflow/compiler/aot:tfcompile"):
        kwargs["tool"] = tfcompile_tool
    if freeze_checkpoint:
        kwargs["checkpoint"] = _checkpoint(freeze_checkpoint)
    kwargs.setdefault("dump", gen_compiler_log)
    kwargs.setdefault("entry_point", _entry_point(name))
    profile = ["--xla_hlo_profile"] if enable_xla_hlo_profiling else []
    firnc_library(
        name = name,
        graph = graph,
        config = config,
        cpp_class = cpp_class,
        flags_text = xla_text + " " + own_text,
        flags = xla_list + own_list + profile + kwargs.pop("flags", []),
        object = name + "_tfcompile_function.o",
        metadata_object = name + "_tfcompile_metadata.o",
        gen_test = gen_test,
        gen_benchmark = gen_benchmark,
        deps = deps or [],
        copts = copts or [],
        tags = tags,
        testonly = testonly,
        visibility = visibility,
        **kwargs
    )
