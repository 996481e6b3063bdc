//! Where an x86-64 CPU reports each feature that LLVM's code generator may make use of.

use super::Cpu;

/// A register as `cpuid` leaves it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Word {
    pub(crate) leaf: u32,
    pub(crate) subleaf: u32,
    /// Counted from `eax` to `edx`.
    pub(crate) register: u32,
}

const fn word(leaf: u32, subleaf: u32, register: u32) -> Word {
    Word { leaf, subleaf, register }
}

pub(crate) const BASIC: Word = word(1, 0, 2);
/// The bit of [`BASIC`] that says that `xgetbv` may be used.
pub(crate) const OS_SAVES_STATE: u32 = 1 << 27;

type Bits = &'static [(&'static str, u32)];

#[rustfmt::skip]
pub(crate) const WORDS: [(Word, Bits); 8] = [
    (BASIC, &[
        ("sse3", 0), ("pclmul", 1), ("ssse3", 9), ("fma", 12), ("sse4.1", 19), ("sse4.2", 20),
        ("movbe", 22), ("popcnt", 23), ("avx", 28), ("f16c", 29),
    ]),
    (word(7, 0, 1), &[
        ("bmi", 3), ("avx2", 5), ("bmi2", 8), ("avx512f", 16), ("avx512dq", 17),
        ("avx512ifma", 21), ("avx512cd", 28), ("avx512bw", 30), ("avx512vl", 31),
    ]),
    (word(7, 0, 2), &[
        ("avx512vbmi", 1), ("avx512vbmi2", 6), ("gfni", 8), ("vpclmulqdq", 10),
        ("avx512vnni", 11), ("avx512bitalg", 12), ("avx512vpopcntdq", 14),
    ]),
    (word(7, 0, 3), &[("avx512fp16", 23)]),
    (word(7, 1, 0), &[("avxvnni", 4), ("avx512bf16", 5), ("avxifma", 23)]),
    (word(7, 1, 3), &[
        ("avxvnniint8", 4), ("avxneconvert", 5), ("avxvnniint16", 10), ("avx10.2", 19),
        ("egpr", 21), ("ndd", 21), ("ccmp", 21), ("push2pop2", 21),
    ]),
    // The low byte is the version of AVX10.
    (word(0x24, 0, 1), &[("avx10.2", 1)]),
    (word(0x8000_0001, 0, 2), &[("lzcnt", 5), ("sse4a", 6), ("xop", 11), ("fma4", 16), ("tbm", 21)]),
];

/// The bits of `XCR0` by which the operating system says that it saves a feature's registers.
const SAVED_STATE: Bits =
    &[("avx", 1), ("avx", 2), ("avx512f", 5), ("avx512f", 6), ("avx512f", 7), ("egpr", 19)];

/// The bits that must be set for a CPU's code to run.
pub(crate) struct Needs {
    /// In the order of [`WORDS`].
    pub(crate) words: [u32; WORDS.len()],
    pub(crate) saved_state: u32,
}

impl Needs {
    pub(crate) fn of(cpu: &Cpu) -> Self {
        let mask = |bits: Bits| {
            bits.iter().filter(|(name, _)| cpu.has(name)).fold(0, |mask, (_, bit)| mask | 1 << bit)
        };
        Self { words: WORDS.map(|(_, bits)| mask(bits)), saved_state: mask(SAVED_STATE) }
    }

    pub(crate) fn count(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }
}
