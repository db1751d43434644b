//! The `dsh` binary.

/// A program of one's own does without this, as it may give up rights before it calls [`dsh::main`].
#[cfg(target_env = "gnu")]
#[used]
#[unsafe(link_section = ".init_array.00103")]
static FORK_SPARE: extern "C" fn() = {
    extern "C" fn fork_spare() {
        // SAFETY: of this program, only the constructor that looks at the first argument has run.
        unsafe { dsh_sandbox::fork_spare() }
    }
    fork_spare
};

fn main() -> std::process::ExitCode {
    dsh::main(Vec::new)
}
