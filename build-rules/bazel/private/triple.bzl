"""The LLVM triple of the target platform."""

_TRIPLES = {
    ("x86_64", "linux"): "x86_64-linux-gnu",
    ("aarch64", "linux"): "aarch64-linux-gnu",
    ("armv7", "linux"): "armv7-linux-gnueabihf",
    ("riscv64", "linux"): "riscv64-linux-gnu",
    ("x86_64", "android"): "x86_64-linux-android",
    ("aarch64", "android"): "aarch64-linux-android",
    ("armv7", "android"): "armv7-linux-androideabi",
    ("x86_64", "osx"): "x86_64-apple-macos11",
    ("aarch64", "osx"): "arm64-apple-macos11",
    ("aarch64", "ios"): "arm64-apple-ios14",
    ("x86_64", "windows"): "x86_64-pc-windows-msvc",
    ("x86_64", "freebsd"): "x86_64-unknown-freebsd",
    ("armv7e-m", "none"): "thumbv7em-none-eabi",
    ("armv7e-mf", "none"): "thumbv7em-none-eabihf",
    ("wasm32", "none"): "wasm32-unknown-unknown",
    ("wasm32", "wasi"): "wasm32-wasip1",
}

TRIPLE_ATTRS = {
    "target_triple": attr.string(),
    "_cpus": attr.label_list(default = {"@platforms//cpu:" + cpu: 0 for cpu, _ in _TRIPLES}.keys()),
    "_systems": attr.label_list(default = {"@platforms//os:" + os: 0 for _, os in _TRIPLES}.keys()),
}

def _held(ctx, constraints):
    for constraint in constraints:
        if ctx.target_platform_has_constraint(constraint[platform_common.ConstraintValueInfo]):
            return constraint.label.name
    return None

def target_triple(ctx):
    """The triple for a rule that has `TRIPLE_ATTRS`."""
    platform = (_held(ctx, ctx.attr._cpus), _held(ctx, ctx.attr._systems))
    if not ctx.attr.target_triple and platform not in _TRIPLES:
        known = ", ".join(["%s on %s" % pair for pair in _TRIPLES])
        fail("firnc has no triple for the target platform; set `target_triple`. It knows " + known)
    return ctx.attr.target_triple or _TRIPLES[platform]
