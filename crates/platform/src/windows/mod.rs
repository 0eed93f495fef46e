//! Windows 10 and later.
#![allow(unsafe_code)]

mod family;
pub mod files;
mod folder;
pub mod heap;
pub mod machine;
pub mod process;
pub mod python;
pub mod terminal;

use std::io;

pub use self::{
    family::{Family, Scale},
    folder::Folder,
};

/// Win32's functions return zero when they fail.
fn checked(returned: i32) -> io::Result<()> {
    if returned == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
