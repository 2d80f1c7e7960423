//! An installed `furrow` needs nothing from the checkout or from the sources it was built from.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use crate::support::{Demo, Run, checkout, scratch, tool};

const PACKAGE: &str = concat!("furrow-", env!("CARGO_PKG_VERSION"));

#[test]
fn from_a_package() {
    let (root, build) = (scratch(), Build::new());
    let mut package = build.cargo("package");
    package.args(["--offline", "--allow-dirty", "--no-verify"]);
    package.current_dir(checkout()).succeeds();
    let archive = build.target().join(format!("package/{PACKAGE}.crate"));
    let mut unpack = Command::new("tar");
    unpack.current_dir(build.dir.path()).arg("-xf").arg(archive).succeeds();

    build.install(root.path()).args(["--offline", "--path", PACKAGE]).succeeds();
    drop(build);
    assert_dev_works(root.path());
}

#[test]
fn from_a_git_url() {
    let (root, build) = (scratch(), Build::new());
    let name = format!("furrow-install-test-{}", std::process::id());
    let repository = build.dir.path().join(&name);
    commit_working_tree(&repository);

    let cached = CachedClone(name);
    // Offline, cargo won't read even a local repository.
    let url = format!("file://{}", repository.display());
    build.install(root.path()).args(["--git", &url]).succeeds();
    drop((build, cached));
    assert_dev_works(root.path());
}

fn assert_dev_works(root: &Path) {
    let mut demo = Demo::start(root.join("bin/furrow"), &[]);
    demo.wait_for_tour();
    assert!(demo.paste("Look around").contains("Hello, world"));
    demo.press_ctrl_c();
    demo.assert_ends_cleanly(0);
}

/// Makes a repository of the checkout as it is now, uncommitted changes included.
fn commit_working_tree(repository: &Path) {
    tool("git").args(["init", "--bare"]).arg(repository).succeeds();
    for args in [&["add", "--all"][..], &["commit", "--message=Snapshot"]] {
        let mut git = tool("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(checkout());
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
        git.arg("--work-tree=.").arg("--git-dir").arg(repository);
        git.args(args).succeeds();
    }
}

/// A folder to build in, with a copy of the dependencies that are compiled already. Building in
/// the checkout's own target folder would replace the binary that other tests are running.
struct Build {
    dir: TempDir,
}

impl Build {
    fn new() -> Self {
        let build = Self { dir: scratch() };
        let compiled = Path::new(env!("CARGO_BIN_EXE_furrow")).parent().unwrap();
        for part in [".fingerprint", "build", "deps"] {
            let copy = build.target().join("debug").join(part);
            fs::create_dir_all(&copy).unwrap();
            let entries = fs::read_dir(compiled.join(part)).unwrap().flatten();
            let paths = entries.map(|entry| entry.path()).filter(|path| is_dependency(path));
            let mut cp = Command::new("cp");
            cp.args(["--archive", "--reflink=auto"]).args(paths).arg(copy).succeeds();
        }
        build
    }

    fn target(&self) -> PathBuf {
        self.dir.path().join("target")
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let mut command = Command::new(env!("CARGO"));
        // Cargo sets these for a test. Some build scripts watch them, and would run again.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
                command.env_remove(name);
            }
        }
        // CI compiles with clippy, and users don't.
        command.env_remove("RUSTC_WORKSPACE_WRAPPER");
        command.current_dir(self.dir.path()).env("CARGO_INCREMENTAL", "0");
        command.args([subcommand, "--locked", "--target-dir"]).arg(self.target());
        command
    }

    fn install(&self, root: &Path) -> Command {
        let mut command = self.cargo("install");
        command.args(["--debug", "--root"]).arg(root);
        command
    }
}

/// Leaves out furrow itself, which must be compiled afresh, and the large test programs.
fn is_dependency(path: &Path) -> bool {
    let name = path.file_name().unwrap().to_string_lossy();
    let is_program = path.is_file() && path.extension().is_none_or(|extension| extension == "o");
    !is_program && !name.trim_start_matches("lib").starts_with("furrow-")
}

/// Removes from cargo's cache its copies of the repository with this name.
struct CachedClone(String);

impl Drop for CachedClone {
    fn drop(&mut self) {
        let default = || env::home_dir().unwrap_or_default().join(".cargo");
        let home = env::var_os("CARGO_HOME").map_or_else(default, PathBuf::from);
        for cache in ["git/db", "git/checkouts"] {
            for entry in fs::read_dir(home.join(cache)).into_iter().flatten().flatten() {
                if entry.file_name().to_string_lossy().starts_with(&format!("{}-", self.0)) {
                    let _ = fs::remove_dir_all(entry.path());
                }
            }
        }
    }
}
