//! Rust's names for targets are LLVM's, but for a few.

pub(crate) fn for_llvm(target: &str) -> String {
    match target.split_once('-') {
        // The extensions are part of Rust's name; firnc assumes G and C.
        Some((architecture, rest)) if architecture.starts_with("riscv64") => {
            format!("riscv64-{rest}")
        }
        Some(("thumbv7neon", rest)) => format!("thumbv7-{rest}"),
        _ if target.ends_with("-sim") => format!("{target}ulator"),
        _ => target.into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_become_llvms() {
        for (rust, llvm) in [
            ("x86_64-unknown-linux-gnu", "x86_64-unknown-linux-gnu"),
            ("riscv64gc-unknown-linux-gnu", "riscv64-unknown-linux-gnu"),
            ("thumbv7neon-linux-androideabi", "thumbv7-linux-androideabi"),
            ("aarch64-apple-ios-sim", "aarch64-apple-ios-simulator"),
        ] {
            assert_eq!(super::for_llvm(rust), llvm);
        }
    }
}
