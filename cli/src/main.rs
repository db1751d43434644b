//! The `dsh` binary.

fn main() -> std::process::ExitCode {
    dsh::main(dsh::built_in_plugins)
}
