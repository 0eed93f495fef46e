//! The memory that this process has freed.

/// glibc has a heap for each of many threads, and keeps each as large as it ever was.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
mod glibc {
    use std::ffi::c_int;

    pub const M_TRIM_THRESHOLD: c_int = -1;

    unsafe extern "C" {
        pub safe fn mallopt(setting: c_int, value: c_int) -> c_int;
        pub safe fn malloc_trim(kept_bytes: usize) -> c_int;
    }
}

/// From now on, a heap shrinks when its end is freed. Call it before other threads allocate.
pub fn keep_lean() {
    // It is glibc's first value. Unless it is set, it grows to twice the largest block that was ever freed.
    // Setting it also keeps blocks of 128 KiB and more in mappings of their own, which go when they are freed.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    glibc::mallopt(glibc::M_TRIM_THRESHOLD, 128 << 10);
}

/// Gives the system the free pages that lie between those in use.
pub fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    glibc::malloc_trim(0);
}
