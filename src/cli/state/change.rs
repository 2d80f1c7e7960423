//! The commands that change a state. Each says what it will do, asks, and stores a new version under the lock.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::address::Address;
use super::document::Document;
use super::opened::Opened;
use super::read::print_differences;
use crate::cli::interrupt::Interrupts;
use crate::cli::output::{Tone, paint, say};
use crate::cli::prompt::Consent;
use crate::cli::wait::Wait;
use crate::protocol::LARGEST_FILE;
use crate::steer::{self, Right};
use crate::store::{Edit, StateFile};
use crate::yaml;

#[derive(clap::Args)]
struct Manner {
    /// Say what would change, and change nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    wait: Wait,
}

#[derive(clap::Args)]
pub struct Push {
    /// The state file; - is standard input
    file: PathBuf,
    /// Take it even if it is of another lineage, or older than the current state
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    manner: Manner,
}

#[derive(clap::Args)]
pub struct Rollback {
    /// [default: the one before the current state]
    #[arg(value_name = "VERSION")]
    to: Option<String>,
    #[command(flatten)]
    manner: Manner,
}

#[derive(clap::Args)]
pub struct Remove {
    /// Resources or modules
    #[arg(value_name = "ADDRESS", required = true)]
    addresses: Vec<Address>,
    #[command(flatten)]
    manner: Manner,
}

#[derive(clap::Args)]
pub struct Move {
    /// Its address now
    from: Address,
    /// Its new address
    to: Address,
    #[command(flatten)]
    manner: Manner,
}

pub async fn push(state: &Opened, Push { file, force, manner }: Push) -> anyhow::Result<()> {
    let title = if file == Path::new("-") { "standard input".to_owned() } else { file.display().to_string() };
    let new = read_file(&file).with_context(|| title.clone())?;
    let current = replaceable(state).await?;
    // The plain CLI's `init` leaves an empty state, of a new lineage, where it finds none.
    let rival = current
        .as_ref()
        .filter(|it| it.view.has_resources || it.lineage == new.lineage)
        .map(|it| (&it.lineage, it.serial));
    let lost = state.ledger.state.as_ref().filter(|_| state.is_diverged(current.as_ref()));
    match rival.or(lost.map(|it| (&it.lineage, it.serial))) {
        Some((lineage, _)) if !force && *lineage != new.lineage => bail!(
            "{title} has the lineage {}, and the state of {} has {lineage}, so it is likely another object's. \
             --force takes it anyway",
            new.lineage,
            state.object.name()
        ),
        Some((_, serial)) if !force && serial > new.serial => bail!(
            "{title} has serial {}, and the state has moved on to serial {serial}: pull it again. --force takes it anyway",
            new.serial
        ),
        _ => replace(state, current, new, &title, "state push", &manner).await,
    }
}

pub async fn rollback(state: &Opened, Rollback { to, manner }: Rollback) -> anyhow::Result<()> {
    let current = replaceable(state).await?;
    let earlier = match &to {
        Some(version) => state.at(Some(version)).await?,
        None if state.has_rivals() => bail!(
            "two states of {} were written at once, so name the version to go back to: see {}",
            state.object.name(),
            state.object.command("state history")
        ),
        None => state.before(current.as_ref()).await?,
    };
    let title = format!("serial {}", earlier.serial);
    replace(state, current, earlier, &title, &format!("state rollback to {title}"), &manner).await
}

pub async fn remove(state: &Opened, Remove { addresses, manner }: Remove) -> anyhow::Result<()> {
    let (current, mut document) = editable(state).await?;
    let removed = document.remove(&addresses)?;
    let new = document.to_file(next_serial(state, Some(&current), &current))?;
    let what = format!("state rm {}", addresses.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "));
    check(state, &manner).await?;
    say!("These will be forgotten, and not destroyed:");
    removed.iter().for_each(|address| say!("  {}", paint(Tone::Bad, format!("- {address}"))));
    store(state, Some(&current), &new, false, &what, &manner).await
}

pub async fn rename(state: &Opened, Move { from, to, manner }: Move) -> anyhow::Result<()> {
    let (current, mut document) = editable(state).await?;
    let moves = document.rename(&from, &to)?;
    let new = document.to_file(next_serial(state, Some(&current), &current))?;
    check(state, &manner).await?;
    say!("These will be moved:");
    moves.iter().for_each(|(old, new)| say!("  {old} -> {}", paint(Tone::Warn, new)));
    store(state, Some(&current), &new, false, &format!("state mv {from} {to}"), &manner).await
}

/// A damaged state is as none, so that it can be replaced.
async fn replaceable(state: &Opened) -> anyhow::Result<Option<StateFile>> {
    state.place()?;
    if state.ledger.unfinished_write { state.current().await } else { Ok(state.store.read_state_if_whole().await?) }
}

/// An edit of a doubted state would pass it for the right one.
async fn editable(state: &Opened) -> anyhow::Result<(StateFile, Document)> {
    let current = state.at(None).await?;
    if state.is_diverged(Some(&current)) {
        bail!(
            "the state was replaced past furrow, so first choose the right one: {}",
            state.object.command("describe")
        );
    }
    let document = Document::parse(&current)?;
    Ok((current, document))
}

async fn replace(
    state: &Opened,
    current: Option<StateFile>,
    new: StateFile,
    title: &str,
    what: &str,
    manner: &Manner,
) -> anyhow::Result<()> {
    let is_recorded = state.ledger.state_digest().as_ref() == Some(&new.digest);
    if is_recorded && current.as_ref().is_some_and(|current| current.digest == new.digest) {
        say!("That is the state of {} already", state.object.name());
        return Ok(());
    }
    // The serial of an encrypted state is sealed in with it.
    let stored = match new.is_encrypted {
        true => new.clone(),
        false => Document::parse(&new).with_context(|| title.to_owned())?.to_file(next_serial(
            state,
            current.as_ref(),
            &new,
        ))?,
    };
    check(state, manner).await?;
    match &current {
        None => say!("{} has no state that can be read, and will get that of {title}", state.object.name()),
        Some(old) => {
            say!("The state, now at serial {}, will be that of {title}:", old.serial);
            match state.differences(old, &stored).await {
                Ok(differences) => print_differences(&differences),
                Err(error) => say!("  What differs can't be shown: {error:#}"),
            }
        }
    }
    store(state, current.as_ref(), &stored, true, what, manner).await
}

/// Past every one of its lineage, so that the plain CLI takes it for the newest.
fn next_serial(state: &Opened, current: Option<&StateFile>, new: &StateFile) -> u64 {
    let known =
        state.ledger.kept_states().map(|it| (&it.lineage, it.serial)).chain(current.map(|it| (&it.lineage, it.serial)));
    let kin = known.filter(|(lineage, _)| **lineage == new.lineage).map(|(_, serial)| serial.saturating_add(1));
    // Serial 0 stands for no state yet.
    kin.fold(new.serial.max(1), u64::max)
}

/// All that could refuse the change, before anything is shown or asked.
async fn check(state: &Opened, manner: &Manner) -> anyhow::Result<()> {
    let Opened { client, object, store, .. } = state;
    let (place, namespace) = (state.place()?, object.key().namespace);
    ensure!(
        object.place().is_none_or(|wanted| wanted.is_same_state(&place)),
        "the spec of {} now points at another state: wait until the controller has taken that in",
        object.name()
    );
    if manner.dry_run {
        return Ok(());
    }
    for verb in ["create", "update", "patch"] {
        Right::core(verb, "secrets", &namespace).require(client).await?;
    }
    for verb in ["get", "create", "update"] {
        Right::on_leases(verb, &namespace).require(client).await?;
    }
    store.check_editable().await?;
    manner.wait.require_possible(client, object).await?;
    manner.consent.require()
}

async fn store(
    state: &Opened,
    current: Option<&StateFile>,
    new: &StateFile,
    is_chosen: bool,
    what: &str,
    manner: &Manner,
) -> anyhow::Result<()> {
    let Opened { client, object, store, .. } = state;
    if manner.dry_run {
        say!("This was a dry run, and nothing is changed");
        return Ok(());
    }
    manner.consent.ask(&format!("Change the state of {}?", object.key())).await?;
    let who = steer::username(client).await.unwrap_or_else(|| "someone".into());
    let replaces = current.map(|it| it.digest.as_str());
    let edit = Edit { replaces, state: new, is_chosen, place: &state.place()?, who: &who, what };
    // Ctrl-C takes effect once the lock is free again.
    let mut interrupts = Interrupts::catch()?;
    if let Some(copy) = store.edit_state(&edit).await? {
        say!("What could not be read is kept in Secret {copy:?}");
    }
    let undo = current.map(|old| object.command_with("state rollback", &format!("{:.12}", old.digest)));
    let undo = undo.map(|command| format!(". To undo that: {command}"));
    say!("The state is now serial {}{}", new.serial, undo.unwrap_or_default());
    interrupts.end(manner.wait.wake(client, object)).await
}

fn read_file(path: &Path) -> anyhow::Result<StateFile> {
    let source: Box<dyn Read> = match path == Path::new("-") {
        true if io::stdin().is_terminal() => bail!("a state doesn't come from a terminal: name a file, or use a pipe"),
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path)?),
    };
    let mut bytes = Vec::new();
    ensure!(
        source.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes)? <= LARGEST_FILE,
        "it is over {} MiB",
        LARGEST_FILE >> 20
    );
    // PowerShell's `>` writes UTF-16.
    Ok(StateFile::parse(yaml::decode(&bytes)?.into())?)
}
