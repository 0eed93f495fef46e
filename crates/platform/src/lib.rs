//! All that differs between operating systems. `unix/` and `windows/` offer the same names, which the first
//! documents. No other crate names a system's own API.

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

use std::{
    env::consts::EXE_EXTENSION,
    fmt,
    fs::Metadata,
    path::{Path, PathBuf},
};

pub use system::{Family, Folder, Scale, files, heap, machine, process, python, terminal};

/// Differs after any write to a file, and when another file has taken its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    serial_number: u64,
    size: u64,
    changed: i128,
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self { serial_number: files::identity(file).1, size: file.len(), changed: files::changed(file) }
    }
}

/// For storing. It leaves out the serial number, which some file systems make up anew at each mount.
impl fmt::Display for Stamp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.size, self.changed)
    }
}

/// What a name in a [`Folder`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A pipe, a socket or a device.
    Other,
}

/// How a program is asked to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    CtrlC,
    Terminate,
}

/// The machine's memory, in MB.
pub struct Memory {
    pub total: u64,
    pub free: u64,
}

/// With the instructions that came with it, which a build for AVX2 uses too.
pub fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("f16c")
        && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// The program that `path` names, which on Windows may leave out `.exe`.
pub fn program_at(path: &Path) -> Option<PathBuf> {
    [path.with_added_extension(EXE_EXTENSION), path.to_owned()]
        .into_iter()
        .find(|path| files::is_program(path))
}
