//! Commands for furrow and for the programs in the tools folder.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The root of this repository.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn tools_dir() -> PathBuf {
    let dir = env::var_os("FURROW_TOOLS").map_or_else(|| checkout().join(".tools"), PathBuf::from);
    dir.canonicalize().unwrap_or_else(|error| panic!("{}: {error}; `make test` fetches it", dir.display()))
}

/// `PATH` with the tools first.
fn path() -> OsString {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let dirs = [tools_dir().join("bin")].into_iter();
    env::join_paths(dirs.chain(env::split_paths(&inherited))).unwrap()
}

/// The binary under test, with the tools on its `PATH`.
pub fn furrow() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_furrow"));
    command.env("PATH", path());
    command
}

pub fn tool(name: &str) -> Command {
    let program = tools_dir().join("bin").join(name);
    assert!(program.exists(), "no {}; `make test` fetches it", program.display());
    let mut command = Command::new(program);
    command.env("PATH", path());
    command
}

pub fn kubectl(kubeconfig: &Path) -> Command {
    let mut command = tool("kubectl");
    command.env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", super::process::scratch_root().join("kubectl"));
    command
}

pub fn tofu() -> Command {
    let mut command = tool("tofu");
    command.envs(offline_cli_env());
    command
}

/// Keeps the CLI and its providers from reaching past this machine, and makes them start faster.
pub(super) fn offline_cli_env() -> [(&'static str, String); 5] {
    let config = tools_dir().join("tofurc");
    [
        ("TF_CLI_CONFIG_FILE", config.display().to_string()),
        ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ("CHECKPOINT_DISABLE", "1".into()),
        // Each start of a provider would make and check P-521 certificates for a local socket.
        ("TF_DISABLE_PLUGIN_TLS", "1".into()),
        ("GOGC", "400".into()),
    ]
}
