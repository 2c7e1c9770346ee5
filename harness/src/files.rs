//! Writing reports so that an interruption never leaves half a file.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

/// Puts `contents` under `name` in `folder`, whole or not at all.
pub fn write_whole(folder: &Path, name: &str, contents: &str) -> Result<()> {
    let write = || -> Result<()> {
        std::fs::create_dir_all(folder)?;
        let create = |path: &Path| std::fs::File::create_new(path);
        let mut file = tempfile::Builder::new().make_in(folder, create)?;
        file.write_all(contents.as_bytes())?;
        file.persist(folder.join(name))?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", folder.join(name).display()))
}
