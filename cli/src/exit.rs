//! Spares the end of the process the destructors of RocksDB's statics, which only free memory and join idle threads.

/// Call it once all journals are closed. Rust still flushes stdout, and `main` still decides the exit code.
#[cfg(target_env = "gnu")]
pub fn skip_destructors() {
    use libc::{c_int, c_void};

    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn end(code: c_int, _: *mut c_void) {
        // SAFETY: the process is ending anyway.
        unsafe { libc::_exit(code) }
    }
    // SAFETY: it only notes the handler. The last one to be noted is called first.
    unsafe { on_exit(end, std::ptr::null_mut()) };
}

#[cfg(not(target_env = "gnu"))]
pub fn skip_destructors() {}
