//! Carries the console inside the executable.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = Path::new("../../console").canonicalize()?;
    println!("cargo::rerun-if-changed={}", root.display());
    let mut table = String::new();
    for file in files(&root)? {
        table += &format!("({:?}, include_bytes!({file:?})),", file.strip_prefix(&root)?);
    }
    let code = format!("const FILES: &[(&str, &[u8])] = &[{table}];");
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("console.rs"), code)?)
}

fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in folder.read_dir()? {
        match entry?.path() {
            path if path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.')) => {}
            path if path.is_dir() => found.extend(files(&path)?),
            path => found.push(path),
        }
    }
    found.sort();
    Ok(found)
}
