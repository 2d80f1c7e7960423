//! The init container's work: puts what the runner needs where any image can use it.

use std::fs;
use std::path::Path;

use anyhow::Context;
use rustix::process::{getgid, getuid};

/// Copies this binary into `folder`, and writes a `passwd` there, which ssh won't run without.
pub fn install(folder: &Path, home: &Path) -> anyhow::Result<()> {
    let binary = folder.join("furrow");
    fs::copy(std::env::current_exe()?, &binary).with_context(|| format!("can't write {}", binary.display()))?;
    // The first entry for an id wins, so the runner's comes first in case it is root.
    let passwd = format!(
        "runner:x:{}:{}::{}:/bin/sh\nroot:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/sbin/nologin\n",
        getuid().as_raw(),
        getgid().as_raw(),
        home.display()
    );
    fs::write(folder.join("passwd"), passwd).context("can't write passwd")
}
