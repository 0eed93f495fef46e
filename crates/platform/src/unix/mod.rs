//! Linux and macOS.

mod family;
pub mod files;
mod folder;
pub mod heap;
mod linux;
pub mod machine;
pub mod process;
pub mod python;
pub mod terminal;

pub use self::{family::Family, folder::Folder, linux::Scale};
