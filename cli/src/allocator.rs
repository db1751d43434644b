//! Settings of the C library's allocator, which Rust and RocksDB share.

/// Left alone, glibc raises both limits to the largest block freed so far. Git's index or a
/// journal's buffer would then leave its room behind, in the heap of each thread that had one.
/// A heap keeps some room to spare, because growing it page by page costs a system call each time.
#[cfg(target_env = "gnu")]
pub fn give_large_blocks_back() {
    const MAPPED_FROM: i32 = 128 << 10;
    const TRIMMED_FROM: i32 = 512 << 10;
    const SPARE: i32 = 1 << 20;
    // SAFETY: it only sets numbers, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, MAPPED_FROM);
        libc::mallopt(libc::M_TRIM_THRESHOLD, TRIMMED_FROM);
        libc::mallopt(libc::M_TOP_PAD, SPARE);
    }
}

#[cfg(not(target_env = "gnu"))]
pub fn give_large_blocks_back() {}
