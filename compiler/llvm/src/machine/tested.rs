//! The targets that the tests cover. Other triples of the same architectures are accepted too.

/// A row of `firnc targets`.
#[derive(Clone, Copy, Debug)]
pub struct TestedTarget {
    pub triple: &'static str,
    /// Empty for the default.
    pub cpu: &'static str,
    /// Empty for the default.
    pub features: &'static str,
    pub summary: &'static str,
    /// What the tests run its objects on.
    pub runner: &'static str,
}

const fn row([triple, cpu, features, summary, runner]: [&'static str; 5]) -> TestedTarget {
    TestedTarget { triple, cpu, features, summary, runner }
}

const NOT_RUN: &str = "inspected, not run";

pub const TESTED_TARGETS: &[TestedTarget] = &[
    row(["x86_64-linux-gnu", "", "", "SSE2, AVX2 and AVX-512, picked at run time", "host, QEMU"]),
    row(["aarch64-linux-gnu", "", "", "AArch64 with NEON", "QEMU"]),
    row(["armv7-linux-gnueabihf", "", "", "ARMv7 with NEON", "QEMU"]),
    row(["riscv64-linux-gnu", "", "", "RV64GC", "QEMU"]),
    row(["riscv64-linux-gnu", "", "+v", "RV64GC with vectors", "QEMU"]),
    row(["wasm32-unknown-unknown", "", "", "WebAssembly with SIMD", "Node"]),
    row(["thumbv7em-none-eabihf", "", "", "Cortex-M4, bare metal", "QEMU"]),
    row(["thumbv7em-none-eabihf", "cortex-m7", "", "Cortex-M7, bare metal", "QEMU"]),
    row(["x86_64-w64-mingw32", "", "", "Windows with MinGW", "Wine"]),
    row(["x86_64-pc-windows-msvc", "", "", "Windows with MSVC", "Wine"]),
    row(["x86_64-apple-macos11", "", "", "macOS on Intel", NOT_RUN]),
    row(["arm64-apple-macos11", "", "", "macOS on Apple silicon", NOT_RUN]),
    row(["arm64-apple-ios14", "", "", "iOS", NOT_RUN]),
];
