//! `furrow describe`.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ListParams;
use kube::{Api, Client};
use serde_json::json;

use super::cluster::Inquiry;
use super::freeze::explain;
use super::output::{Tone, age, count, indented, paint, say, short_revision};
use super::source::Source;
use super::table::Table;
use super::wait::advice;
use crate::freeze::Scope;
use crate::steer::{self, Object};
use crate::store::Store;
use crate::text;

const EVENTS_SHOWN: usize = 5;
const LONGEST_LIST: usize = 300;

pub async fn run(args: Inquiry) -> anyhow::Result<()> {
    let (client, object) = args.target.find().await?;
    let (key, situation, source) = (object.key(), object.situation(), Source::of(&client, &object).await);
    let freezes = steer::freezes_around(&client, &Scope::Object(key.clone())).await;
    let data = json!({
        "namespace": key.namespace, "name": key.name, "situation": situation, "source": source,
        "dependsOn": object.dependencies(), "freezes": freezes, "status": object.status,
    });
    if args.format.print(&data)? {
        return Ok(());
    }
    say!("{}: {}", paint(Tone::Bold, &key), paint(situation.phase.into(), situation.phase));
    [situation.message.as_str()].into_iter().chain(object.delay()).for_each(|text| say!("{}", indented(text)));
    if !situation.advice.is_empty() {
        heading("What to do");
        situation.advice.iter().for_each(|it| say!("{}", advice(it)));
    }
    say!();
    let frozen = freezes.iter().map(|frozen| ("Freeze", Some(paint(Tone::Warn, explain(frozen)))));
    for (label, value) in facts(&client, &object, &source).into_iter().chain(frozen) {
        value.iter().for_each(|value| say!("{:<14}{value}", format!("{label}:")));
    }
    conditions(&object);
    events(&client, &object).await;
    Ok(())
}

fn facts(client: &Client, object: &Object, source: &Source) -> Vec<(&'static str, Option<String>)> {
    let (spec, status, key) = (&object.spec, &object.status, object.key());
    let ago = |time: &Option<Time>| time.as_ref().map(|time| format!("{} ago", age(time.0)));
    let list = |items: &[String]| (!items.is_empty()).then(|| text::list(items, LONGEST_LIST));
    let approval = match (object.can_apply(), object.applies_by_itself()) {
        (false, _) => "none: it applies no plan",
        (true, true) => "automatic, unless a plan is held",
        (true, false) => "by a person",
    };
    let checks = match &spec.drift_schedule {
        Some(schedule) => format!("at {}", schedule.cron),
        None => format!("every {}", spec.interval),
    };
    let applied = status.last_applied_revision.as_deref().map(|revision| match &status.plan.last_applied {
        Some(plan) => format!("{}, last changed by {plan}", short_revision(revision)),
        None => short_revision(revision).to_owned(),
    });
    let drift = status.drift.as_ref().map(|drift| {
        let resources = count(drift.resources.len() + drift.omitted.max(0) as usize, "resource");
        format!("{resources}, found {}: {}", ago(&drift.since).unwrap_or_default(), object.command("drift"))
    });
    let state = object.place().map(|place| match place.is_own() {
        true => format!("in its own backend, workspace {}", place.workspace),
        false => format!("Secret {}", Store::without_ledger(client, &key).0.at(Some(&place)).state_name()),
    });
    let dependencies: Vec<_> = object.dependencies().iter().map(ToString::to_string).collect();
    vec![
        ("Source", Some(source.line(&key.namespace))),
        ("Path", Some(spec.path.clone().unwrap_or_else(|| ".".into()))),
        ("Depends on", list(&dependencies)),
        ("Approval", Some(approval.into())),
        ("Checks", Some(checks + &ago(&status.last_check_at).map(|it| format!(", last {it}")).unwrap_or_default())),
        ("Applied", applied),
        ("Drift", drift),
        ("State", state),
        ("Lock", status.lock.pending.clone()),
        ("Outputs", list(&status.available_outputs)),
        (
            "On deletion",
            Some(if object.destroys_on_deletion() { "destroys its resources" } else { "leaves its resources" }.into()),
        ),
    ]
}

fn conditions(object: &Object) {
    let mut conditions: Vec<_> = object.status.conditions.iter().collect();
    conditions.sort_by_key(|condition| (condition.type_ != "Ready", &condition.type_));
    let rows = conditions
        .into_iter()
        .map(|it| [it.type_.clone(), it.status.clone(), it.reason.clone(), headline(&it.message)]);
    section("Conditions", rows.collect());
}

/// Left out for someone who may not list them.
async fn events(client: &Client, object: &Object) {
    let about = format!("involvedObject.uid={}", object.metadata.uid.as_deref().unwrap_or_default());
    let api = Api::<Event>::namespaced(client.clone(), &object.key().namespace);
    let mut events = api.list(&ListParams::default().fields(&about)).await.map(|list| list.items).unwrap_or_default();
    events.sort_by_key(time_of);
    let row = |event: &Event| {
        let reason = event.reason.clone().unwrap_or_default();
        let reason = if event.type_.as_deref() == Some("Warning") { paint(Tone::Warn, reason) } else { reason };
        [time_of(event).map(age).unwrap_or_default(), reason, headline(event.message.as_deref().unwrap_or_default())]
    };
    section("Events", events[events.len().saturating_sub(EVENTS_SHOWN)..].iter().map(row).collect());
}

fn time_of(event: &Event) -> Option<Timestamp> {
    event.event_time.as_ref().map(|time| time.0).or(event.last_timestamp.as_ref().map(|time| time.0))
}

fn section<const N: usize>(title: &str, rows: Vec<[String; N]>) {
    let mut rows = rows.into_iter();
    let Some(first) = rows.next() else { return };
    heading(title);
    let mut table = Table::new(first);
    rows.for_each(|row| table.row(row));
    table.print_indented("  ");
}

fn heading(title: &str) {
    say!("\n{}", paint(Tone::Bold, format!("{title}:")));
}

fn headline(message: &str) -> String {
    text::cut(message.lines().next().unwrap_or_default().to_owned(), LONGEST_LIST)
}
