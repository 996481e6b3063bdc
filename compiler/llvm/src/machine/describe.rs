//! Turns a CPU's name and features into the numbers that kernels are generated from.

use super::{Architecture, Cpu, Triple};
use firnc_base::Target;

pub(super) fn target(triple: &Triple, cpu: &Cpu) -> Target {
    let has = |feature| cpu.has(feature);
    let (l1_kib, l2_kib) = cache_kib(triple, &cpu.tune);
    let plain = Target {
        vector_bytes: 16,
        registers: 16,
        fused_multiply_add: false,
        spare_adders: false,
        masks: false,
        rounding: false,
        exponent_instructions: false,
        lookup: false,
        half_conversion: false,
        pair_products: false,
        byte_products: false,
        square_root_bytes: 8,
        l1_bytes: l1_kib << 10,
        l2_bytes: l2_kib << 10,
        l2_bytes_per_cycle: 24,
        pointer_bytes: triple.pointer_bytes(),
        threads: triple.hosted,
    };
    let vectors_if = |feature| if has(feature) { 16 } else { 0 };
    let widest_float = |double, single| if has(double) { 8 } else { 4 * usize::from(has(single)) };
    match triple.architecture {
        Architecture::X86_64 => {
            let avx512 = ["avx512vl", "avx512bw", "avx512dq"].into_iter().all(has);
            Target {
                vector_bytes: if avx512 { 64 } else { 16 + vectors_if("avx") },
                registers: if avx512 { 32 } else { 16 },
                fused_multiply_add: has("fma"),
                spare_adders: has("fma")
                    && matches!((&*cpu.tune, avx512), ("znver5", true) | ("znver3", _)),
                masks: avx512,
                rounding: has("sse4.1"),
                exponent_instructions: avx512,
                lookup: avx512,
                half_conversion: has("f16c"),
                pair_products: true,
                byte_products: has(if avx512 { "avx512vnni" } else { "avxvnni" }),
                // Only a vector as wide as a line moves a whole line at a time.
                l2_bytes_per_cycle: if avx512 { 56 } else { plain.l2_bytes_per_cycle },
                ..plain
            }
        }
        Architecture::AArch64 => Target {
            vector_bytes: vectors_if("neon"),
            registers: 32,
            fused_multiply_add: true,
            rounding: true,
            half_conversion: true,
            ..plain
        },
        Architecture::Arm => Target {
            vector_bytes: vectors_if("neon"),
            registers: if has("neon") { 16 } else { 32 },
            square_root_bytes: widest_float("vfp2", "vfp2sp"),
            ..plain
        },
        Architecture::RiscV64 => Target {
            vector_bytes: vectors_if("v"),
            registers: 32,
            fused_multiply_add: has("d"),
            masks: has("v"),
            rounding: has("d"),
            square_root_bytes: widest_float("d", "f"),
            ..plain
        },
        Architecture::Wasm32 => {
            Target { vector_bytes: vectors_if("simd128"), rounding: true, ..plain }
        }
        Architecture::Portable => Target { vector_bytes: 32, ..plain },
    }
}

/// The first-level data cache, and the largest cache that a core has to itself. They come from the
/// name alone, even for the host, so that the same flags give the same object everywhere.
fn cache_kib(triple: &Triple, cpu: &str) -> (usize, usize) {
    match cpu {
        "znver5" => (48, 1024),
        "znver4" | "x86-64-v4" | "skylake-avx512" | "cascadelake" | "cooperlake" => (32, 1024),
        "znver1" | "znver2" | "znver3" | "x86-64-v3" => (32, 512),
        "icelake-client" | "rocketlake" => (48, 512),
        "icelake-server" | "tigerlake" | "alderlake" => (48, 1280),
        "raptorlake" | "meteorlake" | "arrowlake" | "lunarlake" | "pantherlake" => (48, 2048),
        "sapphirerapids" | "emeraldrapids" | "graniterapids" | "diamondrapids" => (48, 2048),
        _ if cpu.starts_with("apple-") => (128, 2048),
        _ if cpu.starts_with("neoverse-") || cpu.starts_with("cortex-x") => (64, 1024),
        _ if cpu.starts_with("cortex-m") => (16, 64),
        _ if triple.architecture == Architecture::AArch64 => (64, 512),
        _ => (32, 256),
    }
}
