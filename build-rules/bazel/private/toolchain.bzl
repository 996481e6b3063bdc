"""The toolchain, which is one binary. It compiles for every target platform."""

_TYPE = Label("//:toolchain_type")

# Optional, so that `compiler` below can say what to do when there is none.
TOOLCHAINS = [config_common.toolchain_type(_TYPE, mandatory = False)]

def compiler(ctx):
    """The `FilesToRunProvider` of the toolchain's compiler."""
    toolchain = ctx.toolchains[_TYPE]
    if not toolchain:
        fail("there is no firnc toolchain: put firnc on the PATH, pass --repo_env=FIRNC=/path/to/firnc, " +
             "or register a firnc_toolchain; a WORKSPACE must call firnc_register_toolchains()")
    return toolchain.compiler

def _firnc_compiler(ctx):
    return platform_common.ToolchainInfo(compiler = ctx.attr.compiler[DefaultInfo].files_to_run)

_compiler = rule(
    implementation = _firnc_compiler,
    attrs = {
        "compiler": attr.label(mandatory = True, allow_files = True, executable = True, cfg = "exec"),
    },
)

def firnc_toolchain(name, compiler, **kwargs):
    """Declares a toolchain, for `register_toolchains`.

    Args:
      name: The toolchain's name.
      compiler: A firnc binary, or a target that builds one.
      **kwargs: For `toolchain`, such as `exec_compatible_with`.
    """
    _compiler(name = name + "_compiler", compiler = compiler, visibility = ["//visibility:public"])
    native.toolchain(name = name, toolchain = name + "_compiler", toolchain_type = _TYPE, **kwargs)

def _current_firnc(ctx):
    link = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = link, target_file = compiler(ctx).executable, is_executable = True)
    return DefaultInfo(executable = link)

current_firnc = rule(implementation = _current_firnc, executable = True, toolchains = TOOLCHAINS)
