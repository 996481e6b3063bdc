fn main() -> std::process::ExitCode {
    firnc::cli::main_with(|_| Ok(()))
}
