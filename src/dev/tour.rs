//! What to try next, as commands to paste.

use std::env;
use std::path::Path;

use super::examples::{CHECK_INTERVAL, MANUAL_APPROVAL, NO_CLOUD};
use super::folder::Folder;
use super::tools::Tools;
use crate::steer::shell_word;

pub fn text(folder: &Folder, tools: &Tools, plan: &str, console: &str) -> String {
    // Relative to the clone, so that lines stay short.
    let beside = |path: &Path| quote(&Path::new("..").join(path.strip_prefix(folder.root()).unwrap_or(path)));
    let greeting = beside(&folder.files().join("greeting.txt"));
    let clone = quote(&folder.working_copy());
    let exports = exports(folder, tools);
    format!(
        "
furrow is running: {NO_CLOUD} is applied, and {MANUAL_APPROVAL} has a plan that waits.

Open the console in a browser:
    {console}

Set up another terminal:
    cd {clone}
    {exports}

Look around:
    furrow get
    kubectl get gitrepositories,terraforms
    cat {greeting}

Push a change, and the greeting follows in a few seconds:
    sed -i 's/Hello/Howdy/' examples/{NO_CLOUD}/terraform/main.tf
    git commit -am 'Say howdy' && git push

Approve the plan, after reading it (with no flags, approve shows it and asks):
    furrow plan {MANUAL_APPROVAL}
    furrow approve {MANUAL_APPROVAL} --plan {plan} --yes

Cause drift, which is checked for every {CHECK_INTERVAL} and repaired:
    echo vandalized > {greeting}

See past runs, and the last one's log:
    furrow history {NO_CLOUD}
    furrow logs {NO_CLOUD}

Changes of status appear below. Ctrl-C stops everything.
"
    )
}

pub fn exports(folder: &Folder, tools: &Tools) -> String {
    let (kubeconfig, bin) = (quote(&folder.kubeconfig()), quote(&tools.bin()));
    // Under `make demo`, furrow is not installed.
    let own = env::current_exe().ok().and_then(|program| Some(format!("{}:", quote(program.parent()?))));
    format!("export KUBECONFIG={kubeconfig} PATH={bin}:{}\"$PATH\"", own.unwrap_or_default())
}

/// The path as one word of a POSIX shell.
fn quote(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}
