//! `furrow break-glass`.

use std::io::{self, IsTerminal};

use anyhow::{Context, ensure};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client};
use serde_json::{Value, json};
use tokio::process::Command;

use super::cluster::Target;
use super::interrupt::Interrupts;
use super::output::{Exit, note};
use super::wait::Patience;
use crate::api::BREAK_GLASS_ANNOTATION;
use crate::run::{MAIN_CONTAINER, pod_name, pod_work_dir};
use crate::steer::{self, Object, Phase, Right};

/// It appears when the module is set up, or that has failed.
const MARKER: &str = "/tmp/.break-glass";
/// Its arguments are the marker, the folder and any command. Without the folder there is still a shell to look around in.
const ENTER: &str = r#"until [ -e "$1" ]; do sleep 1; done; cd "$2" || [ $# = 2 ] || exit; shift 2; exec "${@:-sh}""#;

#[derive(clap::Args)]
#[command(
    after_help = "The controller needs --allow-break-the-glass, and you need kubectl. The object runs again afterwards."
)]
pub struct Args {
    /// Only end a session that was left open
    #[arg(long, conflicts_with = "command")]
    end: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    target: Target,
    /// What to run in the module's folder, in place of a shell
    #[arg(last = true)]
    command: Vec<String>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (client, object) = args.target.find().await?;
    let (name, key) = (object.name(), object.key());
    ensure!(!object.spec.break_the_glass, "{name} has spec.breakTheGlass: use kubectl exec, and unset that when done");
    let is_open = object.annotation(BREAK_GLASS_ANNOTATION).is_some();
    if args.end {
        ensure!(is_open, "{name} has no session to end");
        return end(&client, &object).await;
    }
    let way_out = object.command_with("break-glass", "--end");
    ensure!(!is_open, "{name} has a session already. To end it: {way_out}");
    object.require_active()?;
    Right::on("patch", &key).require(&client).await?;
    Right::core("create", "pods/exec", &key.namespace).require(&client).await?;
    // To the controller, a request that comes this soon would prolong that session, with its edits.
    if object.is_glass_broken() {
        note!("Waiting for the last session's runner to stop");
        args.patience.until(&client, &object, |now| !now.is_glass_broken()).await?;
    }

    let mut interrupts = Interrupts::catch()?;
    mark(&client, &object, json!(Timestamp::now())).await?;
    let session = interrupts.end(session(&args, &client, &object)).await;
    let ended = match session.as_ref().is_err_and(|error| !error.is::<Exit>()) {
        true => mark(&client, &object, Value::Null).await,
        false => end(&client, &object).await,
    };
    ended.with_context(|| format!("the session is still open: {way_out}"))?;
    session
}

async fn session(args: &Args, client: &Client, object: &Object) -> anyhow::Result<()> {
    // An answer to a request tells a new failure from an old one.
    let (key, request) = (object.key(), steer::reconcile(client, &object.key()).await?);
    let has_failed = |now: &Object| {
        now.status.last_handled_reconcile_at.as_ref() == Some(&request) && now.situation().phase <= Phase::Failed
    };
    let now = args.patience.until(client, object, |now| now.is_glass_broken() || has_failed(now)).await?;
    ensure!(now.is_glass_broken(), "{}", now.situation().headline());

    let pod = Api::<Pod>::namespaced(client.clone(), &key.namespace).get_metadata_opt(&pod_name(&key)).await;
    if pod.map_err(|error| steer::Error::api("read the runner pod", &error))?.is_none() {
        ensure!(
            args.command.is_empty(),
            "the runner is a process beside the controller, so no command can be run in it"
        );
        note!(
            "The runner is a process beside the controller, and its log names its folder. Press Enter when you are done."
        );
        tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?;
        return Ok(());
    }
    note!("{} stands still until you leave. Files that you edit there are thrown away.", key.name);
    let status = kubectl(args, object).kill_on_drop(true).status().await.context("can't run kubectl")?;
    match status.code() {
        Some(0) => Ok(()),
        code => Err(Exit(code.and_then(|code| code.try_into().ok()).unwrap_or(1)).into()),
    }
}

fn kubectl(args: &Args, object: &Object) -> Command {
    let key = object.key();
    let folder = pod_work_dir(&key).join(object.spec.path.as_deref().unwrap_or_default().trim_start_matches('/'));
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["exec", "--stdin", "--namespace", &key.namespace, &pod_name(&key), "--container", MAIN_CONTAINER]);
    kubectl.args((io::stdin().is_terminal() && io::stdout().is_terminal()).then_some("--tty"));
    kubectl.args(args.target.place.connection.flags().map(|(flag, value)| format!("{flag}={value}")));
    kubectl.args(["--", "sh", "-c", ENTER, "sh", MARKER]).arg(folder).args(&args.command);
    kubectl
}

async fn end(client: &Client, object: &Object) -> anyhow::Result<()> {
    mark(client, object, Value::Null).await?;
    note!("The session has ended, and {} runs again", object.name());
    Ok(())
}

async fn mark(client: &Client, object: &Object, value: Value) -> anyhow::Result<()> {
    steer::patch(client, &object.key(), json!({"metadata": {"annotations": {BREAK_GLASS_ANNOTATION: value}}})).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};

    use super::*;

    #[test]
    fn a_command_runs_in_the_folder_or_not_at_all_and_a_shell_in_any_case() {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join("a b")).unwrap();
        fs::write(home.path().join("a b/main.tf"), "").unwrap();
        fs::write(home.path().join("typed"), "echo shell").unwrap();
        let enter = |arguments: &[&str]| {
            let mut sh = std::process::Command::new("sh");
            sh.args(["-c", ENTER, "sh", "typed"]).args(arguments).current_dir(&home);
            let output = sh.stdin(File::open(home.path().join("typed")).unwrap()).output().unwrap();
            (output.status.success(), String::from_utf8(output.stdout).unwrap())
        };
        assert_eq!(enter(&["a b", "ls"]), (true, "main.tf\n".into()));
        assert_eq!(enter(&["a b", "printf", "%s|", "$HOME", "x y"]), (true, "$HOME|x y|".into()));
        assert_eq!(enter(&["missing", "ls"]), (false, String::new()));
        assert_eq!(enter(&["missing"]), (true, "shell\n".into()));
    }
}
