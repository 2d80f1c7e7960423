//! The order in which objects are deleted, by a prune or a cascade, and what spares one.

use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{DeleteParams, DynamicObject};

use super::compare::Resource;
use super::tracking::{self, SYNC_OPTIONS};
use crate::text;

const APPROVED: &str = "argocd.argoproj.io/deletion-approved";
/// Under Flamingo it was Flux that pruned, so this is how its users have guarded their objects.
const FLUX_PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";

/// The value of the sync option `Prune` or `Delete`: the object's own, or else the Application's.
pub fn option<'a>(resource: &'a Resource, name: &str, app_wide: &'a [String]) -> Option<&'a str> {
    let marks = resource.live.iter().flat_map(|live| ["annotations", "labels"].map(|it| &live["metadata"][it]));
    if marks.filter_map(|marks| marks[FLUX_PRUNE].as_str()).any(|value| value.eq_ignore_ascii_case("disabled")) {
        return Some("false");
    }
    let own = resource.live.iter().flat_map(|live| tracking::listed(live, SYNC_OPTIONS));
    own.chain(app_wide.iter().map(String::as_str)).find_map(|option| option.strip_prefix(name)?.strip_prefix('='))
}

/// Says what waits for a confirmation, unless one was given at `since` or later.
pub fn unconfirmed(
    doomed: &[&Resource],
    name: &str,
    app_wide: &[String],
    app: &DynamicObject,
    since: Timestamp,
) -> Option<String> {
    let approved = app.annotations().get(APPROVED).and_then(|time| time.parse::<Timestamp>().ok());
    let asks = |it: &&Resource| !it.is_terminating() && option(it, name, app_wide) == Some("confirm");
    let asking: Vec<&Resource> = doomed.iter().copied().filter(asks).collect();
    (!asking.is_empty() && approved < Some(since)).then(|| {
        let names = names(&asking);
        format!("waiting for confirmation to delete {names}: set the annotation {APPROVED} to the time now (RFC 3339)")
    })
}

/// What goes next, all at once. Terraform objects go first whatever their wave, since a destroy needs the rest.
pub fn next_batch<'a>(doomed: &[&'a Resource]) -> Vec<&'a Resource> {
    let turn = |resource: &Resource| (resource.at.id.kind.is_terraform(), resource.wave);
    let first = doomed.iter().map(|resource| turn(resource)).max();
    doomed.iter().copied().filter(|resource| Some(turn(resource)) == first).collect()
}

/// The foreground would take a Terraform object's outputs and runner from under its destroy, and the other built-in
/// kinds have no dependents to wait for.
pub fn params(resource: &Resource, in_background: bool) -> DeleteParams {
    if in_background || resource.at.id.kind.is_built_in() {
        DeleteParams::background()
    } else {
        DeleteParams::foreground()
    }
}

pub fn names(resources: &[&Resource]) -> String {
    text::list(&resources.iter().map(|resource| resource.at.id.to_string()).collect::<Vec<_>>(), 400)
}
