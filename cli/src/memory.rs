//! Keeps the process from holding memory that it has finished with.

use std::ffi::{c_int, c_void};

/// Left alone, glibc raises both limits to the largest block freed so far. Git's index or a
/// journal's buffer would then leave its room behind, in the heap of each thread that had one.
#[cfg(target_env = "gnu")]
pub fn give_large_blocks_back() {
    const MAPPED_FROM: i32 = 128 << 10;
    const TRIMMED_FROM: i32 = 512 << 10;
    // SAFETY: it only sets numbers, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, MAPPED_FROM);
        libc::mallopt(libc::M_TRIM_THRESHOLD, TRIMMED_FROM);
    }
}

#[cfg(not(target_env = "gnu"))]
pub fn give_large_blocks_back() {}

/// Unmaps the binary's code and constants. What is still in use comes back from the page cache.
///
/// The kernel maps 64 KiB for each byte that is touched, and a launch touches a little of every
/// plugin and most of RocksDB. Little of that is needed again.
pub fn release_launch_pages() {
    unsafe extern "C" fn release(
        binary: *mut libc::dl_phdr_info,
        _: usize,
        _: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, with that many headers.
        let (base, segments) = unsafe {
            let binary = &*binary;
            (
                binary.dlpi_addr,
                std::slice::from_raw_parts(binary.dlpi_phdr, binary.dlpi_phnum.into()),
            )
        };
        let is_constant =
            |it: &&libc::Elf64_Phdr| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_W == 0;
        // SAFETY: it only reads a number.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
        for segment in segments.iter().filter(is_constant) {
            let start = (base + segment.p_vaddr).next_multiple_of(page);
            let end = (base + segment.p_vaddr + segment.p_filesz) / page * page;
            // SAFETY: these whole pages were never written, so they read the same when mapped again.
            unsafe {
                libc::madvise(start as _, end.saturating_sub(start) as _, libc::MADV_DONTNEED)
            };
        }
        // The binary comes first, and the libraries are left alone.
        1
    }
    // A debugger's breakpoints are writes to those pages.
    if !cfg!(debug_assertions) {
        // SAFETY: the callback has the signature that the loader expects.
        unsafe { libc::dl_iterate_phdr(Some(release), std::ptr::null_mut()) };
    }
}
