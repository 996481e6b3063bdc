fn main() {
    firnc_build::Build::new("digits", "../digits/graph.pbtxt")
        .config("../digits/config.pbtxt")
        .compile();
}
