//! Carries the Python SDK inside the executable.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = Path::new("../../python/src").canonicalize()?;
    let (mut table, mut hasher) = (String::new(), DefaultHasher::new());
    for file in sources(&root)? {
        // Not their folders, which also get bytecode and an editable install's native module. A new file is
        // imported by an old one, which therefore changes too.
        println!("cargo::rerun-if-changed={}", file.display());
        let name = file.strip_prefix(&root)?;
        (name, fs::read(&file)?).hash(&mut hasher);
        table += &format!("({name:?}, include_bytes!({file:?})),");
    }
    let code = format!(
        "const FILES: &[(&str, &[u8])] = &[{table}]; const FOLDER: &str = \"sdk-{:016x}\";",
        hasher.finish()
    );
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("sdk.rs"), code)?)
}

fn sources(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        match entry?.path() {
            path if path.is_dir() => files.extend(sources(&path)?),
            path if path.extension().is_some_and(|extension| extension == "py" || extension == "typed") => {
                files.push(path)
            }
            _ => {}
        }
    }
    files.sort();
    Ok(files)
}
