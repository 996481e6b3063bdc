use firnc_llvm::Machine;

fn refusal(triple: &str, cpus: &str, features: &str) -> String {
    Machine::new(triple, cpus, features).unwrap_err().to_string()
}

#[test]
fn unknown_names_get_the_nearest() {
    let cases = [
        (["x86_64-linx-gnu", "", ""], "did you mean `x86_64-linux-gnu`"),
        (["aarch46-linux-gnu", "", ""], "did you mean `aarch64-linux-gnu`"),
        (["armv7-linux-gneuabihf", "", ""], "did you mean `armv7-linux-gnueabihf`"),
        (["x86_64-linux-gnu", "haswel", ""], "did you mean `haswell`"),
        (["x86_64-linux-gnu", "cortex-a76", ""], "unknown CPU `cortex-a76`"),
        (["aarch64-linux-gnu", "cortex-a766", ""], "did you mean `cortex-a76`"),
        (["x86_64-linux-gnu", "", "+avx512"], "`avx512f`"),
        (["x86_64-linux-gnu", "", "avx2"], "write `+avx2`"),
        (["x86_64-linux-gnu", "i386", ""], "needs `64bit`"),
        (["thumbv7em-none-eabihf", "cortex-m3", ""], "needs `fpregs`"),
        (["wasm32-unknown-unknown", "native", ""], "is this machine's"),
        (["aarch64-linux-gnu", "cortex-a76,neoverse-v1", ""], "only x86-64"),
        (["powerpc64le-linux-gnu", "", ""], "unsupported target triple"),
        (["x86\0", "", ""], "unsupported target triple"),
    ];
    for ([triple, cpus, features], expected) in cases {
        let message = refusal(triple, cpus, features);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn the_triples_that_build_files_use_are_accepted() {
    let triples = "x86_64-pc-linux x86_64-none-darwin x86_64-none-windows x86_64-alpine-linux-musl \
        aarch64-none-linux-gnu aarch64-none-android aarch64-none-elf arm64-none-ios \
        armv7-none-android thumbv6m-none-eabi wasm32 wasm32-wasi wasm32-unknown-emscripten";
    for triple in triples.split_whitespace() {
        assert_eq!(Machine::new(triple, "", "").map(drop), Ok(()), "{triple}");
    }
}

#[test]
fn versions_are_ordered_best_first() {
    let widths = |cpus| {
        let targets = Machine::new("x86_64-linux-gnu", cpus, "").unwrap().targets();
        targets.iter().map(|target| target.vector_bytes).collect::<Vec<_>>()
    };
    assert_eq!(widths(""), [64, 64, 64, 32, 32, 16]);
    assert_eq!(widths("nehalem, znver5,haswell,znver5"), [64, 32, 16]);
}

#[test]
fn features_change_the_target() {
    let target = |triple, cpu, features| Machine::new(triple, cpu, features).unwrap().target();
    assert_eq!(target("x86_64-linux-gnu", "znver5", "-avx512f").vector_bytes, 32);
    assert!(target("x86_64-linux-gnu", "", "+fma").fused_multiply_add);
    assert_eq!(target("riscv64-linux-gnu", "", "").vector_bytes, 0);
    assert_eq!(target("riscv64-linux-gnu", "", "+v").vector_bytes, 16);
    assert_eq!(target("armv7-linux-gnueabihf", "", "").vector_bytes, 16);
    let microcontroller = target("thumbv7em-none-eabihf", "", "");
    assert_eq!((microcontroller.square_root_bytes, microcontroller.threads), (4, false));
}
