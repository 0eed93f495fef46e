//! Real Pythons, virtual environments, pip, uv and git.

#![allow(clippy::unwrap_used)]

/// The test's [`sandbox::Sandbox`], with these variables set. In their values, `{}` is the sandbox's folder.
macro_rules! sandbox {
    ($($variable:literal = $value:expr),*) => {
        match crate::sandbox::Sandbox::enter(&[$(($variable, $value)),*]) {
            Some(sandbox) => sandbox,
            None => return,
        }
    };
}

mod entry_points;
mod finding;
mod installing;
mod requires;
mod sandbox;
mod updating;
