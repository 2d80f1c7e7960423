//! The commands that only read a state.

use super::address::Address;
use super::document::Document;
use super::opened::Opened;
use super::values::{Change, Changed, Difference, Shown, Values, text};
use crate::cli::output::{Format, Tone, age, note, paint, raw, say, short_revision, width};
use crate::cli::table::Table;
use crate::store::{StateVersion, VersionStanding};

const WIDEST_PATH: usize = 40;

#[derive(clap::Args)]
pub struct Look {
    /// Only these resources or modules
    #[arg(value_name = "ADDRESS")]
    addresses: Vec<Address>,
    /// A kept version, in place of the current state
    #[arg(long, value_name = "VERSION")]
    at: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct Pull {
    /// A kept version, in place of the current state
    #[arg(long, value_name = "VERSION")]
    at: Option<String>,
}

#[derive(clap::Args)]
pub struct Diff {
    /// The older version [default: the one before the current state]
    from: Option<String>,
    /// The newer version [default: the current state]
    to: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub async fn list(state: &Opened, args: Look) -> anyhow::Result<()> {
    let addresses = Document::parse(&state.at(args.at.as_deref()).await?)?.select(&args.addresses)?;
    let addresses: Vec<_> = addresses.iter().map(ToString::to_string).collect();
    if !args.format.print(&addresses)? {
        addresses.iter().for_each(|address| say!("{address}"));
    }
    Ok(())
}

pub async fn show(state: &Opened, args: Look) -> anyhow::Result<()> {
    let document = Document::parse(&state.at(args.at.as_deref()).await?)?;
    document.select(&args.addresses)?;
    let values = Values::of(&document)?;
    let shown = values.show(&args.addresses, &state.mask(&[&values]).await?);
    if args.format.print(&shown)? {
        return Ok(());
    }
    for (index, Shown { address, attributes }) in shown.iter().enumerate() {
        say!("{}{}", if index == 0 { "" } else { "\n" }, paint(Tone::Bold, address));
        let widest = attributes.iter().map(|(path, _)| width(path)).max().unwrap_or_default().min(WIDEST_PATH);
        attributes.iter().for_each(|(path, value)| say!("  {path:<widest$} = {}", text(value)));
    }
    Ok(())
}

pub async fn pull(state: &Opened, args: Pull) -> anyhow::Result<()> {
    let file = state.at(args.at.as_deref()).await?;
    match std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        true => say!("{}", String::from_utf8_lossy(&file.bytes).trim_end()),
        false => raw(&file.bytes),
    }
    Ok(())
}

pub async fn history(state: &Opened, format: Format) -> anyhow::Result<()> {
    let versions = crate::steer::state_versions(&state.client, &state.object).await?;
    if format.print(&versions)? {
        return Ok(());
    }
    if versions.is_empty() {
        state.place()?;
        note!("No version of the state of {} is kept", state.object.name());
        return Ok(());
    }
    // furrow's newest version is not the state if someone has deleted or replaced that.
    let found = state.current().await.ok().flatten().map(|found| found.digest);
    let mut table = Table::new(["VERSION", "SERIAL", "STANDING", "AGE", "WRITTEN BY"]);
    for version in &versions {
        let standing = match version.standing {
            _ if found.as_ref().is_some_and(|digest| digest.starts_with(&version.id)) => paint(Tone::Good, "current"),
            VersionStanding::Current => paint(Tone::Warn, "last seen"),
            VersionStanding::Earlier => "earlier".into(),
            VersionStanding::SetAside => paint(Tone::Warn, "set aside"),
        };
        let age = version.written_at.map_or_else(|| paint(Tone::Bad, "missing"), age);
        table.row([version.id.clone(), version.serial.to_string(), standing, age, author(version)]);
    }
    table.print();
    Ok(())
}

pub async fn diff(state: &Opened, args: Diff) -> anyhow::Result<()> {
    let new = state.at(args.to.as_deref()).await?;
    let old = match &args.from {
        Some(version) => state.at(Some(version)).await?,
        None => state.before(Some(&new)).await?,
    };
    let differences = state.differences(&old, &new).await?;
    if !args.format.print(&differences)? {
        let lineage = if old.lineage == new.lineage { "" } else { ", of another lineage" };
        say!("From serial {} to serial {}{lineage}:", old.serial, new.serial);
        print_differences(&differences);
    }
    Ok(())
}

pub fn print_differences(differences: &[Difference]) {
    if differences.is_empty() {
        say!("  No resource or output differs");
    }
    for Difference { address, change, attributes } in differences {
        let (tone, sign) = match change {
            Change::Added => (Tone::Good, '+'),
            Change::Removed => (Tone::Bad, '-'),
            Change::Changed => (Tone::Warn, '~'),
        };
        say!("  {}", paint(tone, format!("{sign} {address}")));
        for Changed { path, before, after } in attributes {
            say!("      {path}: {} -> {}", text(before), text(after));
        }
    }
}

fn author(version: &StateVersion) -> String {
    match (&version.edit, &version.plan, &version.revision) {
        (Some(edit), ..) => edit.clone(),
        (_, Some(plan), Some(revision)) => format!("{plan}, for {}", short_revision(revision)),
        _ => "someone outside furrow".into(),
    }
}
