"""For projects that use WORKSPACE in place of MODULE.bazel."""

load("//private:default.bzl", "firnc_default")

def firnc_register_toolchains():
    """Registers the default toolchain. Toolchains that were registered earlier win."""
    firnc_default(name = "firnc_default")
    native.register_toolchains("@firnc_default//:all")
