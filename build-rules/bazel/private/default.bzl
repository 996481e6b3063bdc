"""The default toolchain: $FIRNC, the binary that comes with this module, or the one on the PATH."""

_BUILD = """\
load("{defs}", "firnc_toolchain")

firnc_toolchain(
    name = "default",
    compiler = "bin/firnc",
)
"""

def _find(ctx):
    chosen = ctx.os.environ.get("FIRNC")
    if chosen:
        if not ctx.path(chosen).exists:
            fail("FIRNC is %s, which does not exist; give the binary's absolute path" % chosen)
        return chosen
    bundled = ctx.path(Label("//:MODULE.bazel")).dirname.get_child("bin", "firnc")
    return bundled if bundled.exists else ctx.which("firnc")

def _firnc_default(ctx):
    compiler = _find(ctx)
    if compiler:
        ctx.symlink(compiler, "bin/firnc")

    # With no binary there is no toolchain, which is no fault if the project has its own.
    ctx.file("BUILD.bazel", _BUILD.format(defs = Label("//:defs.bzl")) if compiler else "")

firnc_default = repository_rule(
    implementation = _firnc_default,
    environ = ["FIRNC", "PATH"],
    local = True,
)
