//! `furrow check`.

mod controller;
pub mod crds;
mod network;
mod planners;
mod reach;
mod rights;
pub mod rivals;

use kube::Client;
use serde::Serialize;

use super::cluster::{self, Place};
use super::output::{Exit, Format, Tone, count, paint, say};
use crate::steer::{self, Object, Phase};
use crate::text;

const LONGEST_LIST: usize = 300;
/// In seconds. Before that, the controller may just not have come to an object.
const TIME_TO_REPORT: i64 = 120;

#[derive(clap::Args)]
#[command(after_help = "Your own rights are those in the namespace. The exit code is 1 if something must be mended.")]
pub struct Args {
    /// Where the controller runs [default: wherever it is found]
    #[arg(long, value_name = "NAMESPACE", value_parser = cluster::name)]
    controller_namespace: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    place: Place,
}

#[derive(Serialize)]
pub struct Finding {
    pub verdict: Verdict,
    pub message: String,
    pub mend: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    Warning,
    Problem,
    /// It can't be told, with the user's rights or from here.
    Unknown,
}

impl Finding {
    pub fn ok(message: impl Into<String>) -> Self {
        Self { verdict: Verdict::Ok, message: message.into(), mend: None }
    }

    pub fn warning(message: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { verdict: Verdict::Warning, message: message.into(), mend: Some(mend.into()) }
    }

    fn problem(message: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { verdict: Verdict::Problem, ..Self::warning(message, mend) }
    }

    fn unknown(message: impl Into<String>) -> Self {
        Self { verdict: Verdict::Unknown, ..Self::ok(message) }
    }

    pub fn unseen(what: &str, error: &kube::Error) -> Self {
        Self::unknown(steer::Error::api(&format!("look at {what}"), error).message)
    }
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (client, namespace) = args.place.connect().await?;
    let objects = objects(&client, &namespace).await;
    let (controllers, running) = controller::find(&client, args.controller_namespace.as_deref()).await;
    let mut reach = Vec::new();
    for controller in &controllers {
        reach.extend(reach::check(&client, controller, &objects).await);
    }
    reach.extend(reach::in_practice(&objects));
    let sections = [
        ("CRDs", crds::check(&client).await),
        ("Controller", running.into_iter().chain(unserved(&objects)).collect()),
        ("Rights", rights::check(&client, controllers.first(), &namespace).await),
        ("Other controllers", rivals::check(&client, controllers.first()).await),
        ("Runners", reach),
        ("Merge requests", planners::check(&client, &namespace).await),
    ];
    let findings = || sections.iter().flat_map(|(subject, all)| all.iter().map(move |finding| (subject, finding)));
    let tally = |verdict| findings().filter(|(_, finding)| finding.verdict == verdict).count();
    let data = findings().map(|(subject, it)| {
        serde_json::json!({"subject": subject, "verdict": it.verdict, "message": it.message, "mend": it.mend})
    });
    if !args.format.print(&data.collect::<Vec<_>>())? {
        sections.iter().filter(|(_, all)| !all.is_empty()).for_each(|(subject, all)| print(subject, all));
        let [problems, warnings] =
            [(Verdict::Problem, "problem"), (Verdict::Warning, "warning")].map(|(it, noun)| count(tally(it), noun));
        say!("{problems}, {warnings}, {} unknown", tally(Verdict::Unknown));
    }
    if tally(Verdict::Problem) > 0 { Err(Exit(1).into()) } else { Ok(()) }
}

/// As many as the user may see.
async fn objects(client: &Client, namespace: &str) -> Vec<Object> {
    match steer::list(client, None, None).await {
        Ok(all) => all,
        Err(_) => steer::list(client, Some(namespace), None).await.unwrap_or_default(),
    }
}

fn unserved(objects: &[Object]) -> Option<Finding> {
    let is_old = |object: &Object| {
        object
            .metadata
            .creation_timestamp
            .iter()
            .any(|it| jiff::Timestamp::now().duration_since(it.0).as_secs() > TIME_TO_REPORT)
    };
    let unserved = names(objects, |object| object.situation().phase == Phase::Pending && is_old(object))?;
    Some(Finding::warning(
        format!("the present spec of {unserved} has no status"),
        "If that lasts, see that each matches a controller's --watch-label-selector, and read its Events",
    ))
}

fn names(objects: &[Object], is_meant: impl Fn(&Object) -> bool) -> Option<String> {
    let names: Vec<_> = objects.iter().filter(|object| is_meant(object)).map(|it| it.key().to_string()).collect();
    (!names.is_empty()).then(|| text::list(&names, LONGEST_LIST))
}

pub fn print(subject: &str, findings: &[Finding]) {
    say!("{}", paint(Tone::Bold, subject));
    for Finding { verdict, message, mend } in findings {
        let sign = match verdict {
            Verdict::Ok => paint(Tone::Good, "✓"),
            Verdict::Warning => paint(Tone::Warn, "!"),
            Verdict::Problem => paint(Tone::Bad, "✗"),
            Verdict::Unknown => paint(Tone::Dim, "?"),
        };
        say!("  {sign} {message}");
        mend.iter().for_each(|mend| say!("    {mend}"));
    }
    say!();
}
