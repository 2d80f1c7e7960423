//! Completion of commands, flags and the names that the cluster has. The shell asks the binary at each Tab.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::cluster::{Connection, Place};
use super::invocation;
use super::output::{raw, say};
use crate::steer;

const VARIABLE: &str = "FURROW_COMPLETE";
const ANSWER_WITHIN: Duration = Duration::from_secs(3);
/// Tells kubectl not to offer files as well.
const NO_FILES: &str = ":4";

#[derive(clap::Args)]
#[command(after_help = "For bash, put this in ~/.bashrc: source <(furrow completion bash)")]
pub struct Args {
    #[arg(value_parser = ["bash", "zsh", "fish", "elvish", "powershell"])]
    shell: String,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let shell = shells.completer(&args.shell).context("that shell is not known")?;
    shell.write_registration(VARIABLE, "furrow", "furrow", "furrow", &mut script)?;
    raw(&script);
    Ok(())
}

/// Says whether this process was started to complete a word, by a shell or by kubectl, and has done so.
pub fn answer(command: fn() -> clap::Command) -> bool {
    let mut words: Vec<OsString> = env::args_os().collect();
    let folder = env::current_dir().ok();
    if words.first().and_then(|path| Path::new(path).file_name()).is_none_or(|name| name != "kubectl_complete-furrow") {
        return CompleteEnv::with_factory(command).var(VARIABLE).try_complete(words, folder.as_deref()).unwrap_or(true);
    }
    let last = words.split_off(words.len().max(2) - 1).pop().unwrap_or_default();
    let mut words = invocation::subcommand_first(words);
    let index = words.len();
    words.push(last);
    let found = clap_complete::engine::complete(&mut command(), words, index, folder.as_deref()).unwrap_or_default();
    found.iter().for_each(|candidate| say!("{}", candidate.get_value().to_string_lossy()));
    say!("{NO_FILES}");
    true
}

pub fn objects() -> ArgValueCandidates {
    ArgValueCandidates::new(|| {
        from_cluster(async {
            let (client, namespace) = typed_place().connect().await?;
            let found = steer::api(&client, Some(&namespace)).list_metadata(&ListParams::default()).await?;
            Ok(found.iter().map(ResourceExt::name_any).collect())
        })
    })
}

pub fn namespaces() -> ArgValueCandidates {
    ArgValueCandidates::new(|| {
        from_cluster(async {
            let api = Api::<Namespace>::all(typed_place().connection.connect().await?);
            Ok(api.list_metadata(&ListParams::default()).await?.iter().map(ResourceExt::name_any).collect())
        })
    })
}

pub fn contexts() -> ArgValueCandidates {
    ArgValueCandidates::new(|| {
        let config = typed_place().connection.read_kubeconfig();
        config.into_iter().flat_map(|it| it.contexts).map(|it| CompletionCandidate::new(it.name)).collect::<Vec<_>>()
    })
}

/// A cluster that is away or refuses offers nothing.
fn from_cluster(names: impl Future<Output = anyhow::Result<Vec<String>>>) -> Vec<CompletionCandidate> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok();
    let names =
        runtime.and_then(|it| it.block_on(async { tokio::time::timeout(ANSWER_WITHIN, names).await.ok()?.ok() }));
    names.into_iter().flatten().map(CompletionCandidate::new).collect()
}

/// From the words so far, which the parser would refuse as unfinished.
fn typed_place() -> Place {
    // bash gives `--flag=value` as three words.
    let words: Vec<String> = env::args_os().filter_map(|it| it.into_string().ok()).filter(|it| it != "=").collect();
    let value = |flags: &[&str]| {
        let joined = words.iter().filter_map(|word| word.split_once('='));
        let apart = words.windows(2).map(|pair| (pair[0].as_str(), pair[1].as_str()));
        joined.chain(apart).find(|(flag, value)| flags.contains(flag) && !value.is_empty()).map(|it| it.1.to_owned())
    };
    let (context, kubeconfig) = (value(&["--context"]), value(&["--kubeconfig"]).map(PathBuf::from));
    let connection = Connection { context, kubeconfig, user: value(&["--as"]), ..Connection::default() };
    Place { namespace: value(&["-n", "--namespace"]), connection }
}
