//! The `dsh` binary.

fn main() -> std::process::ExitCode {
    dsh::main(Vec::new)
}
