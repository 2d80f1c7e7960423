//! Whether tofu-controller or Flux's source-controller is at work too.

use jiff::Timestamp;
use kube::Client;

use super::Finding;
use super::controller::Controller;
use crate::object_key::ObjectKey;
use crate::rivals::{Rival, is_renewed};

pub async fn check(client: &Client, controller: Option<&Controller>) -> Vec<Finding> {
    let tofu = (Rival::tofu_controller(Vec::new()), "Move the objects over, and then remove it: furrow migrate -A");
    let source = (Rival::source_controller(Vec::new()), "To use its artifacts, set the chart's sources=flux");
    let uses_flux = controller.is_some_and(|it| it.flag("--sources") == Some("flux"));
    let mut findings = Vec::new();
    for ((rival, mend), is_needed) in [(tofu, false), (source, uses_flux)] {
        let name = rival.name();
        findings.push(match (live_lease(client, &rival).await, is_needed) {
            (Err(error), _) => Finding::unseen(&format!("the Lease of {name}"), &error),
            (Ok(None), false) => Finding::ok(format!("{name} is not running")),
            (Ok(Some(_)), true) => Finding::ok(format!("{name} is running, and furrow uses its artifacts")),
            (Ok(None), true) => Finding::warning(
                format!("furrow leaves sources to {name}, which renews no Lease"),
                "Start it, or set the chart's sources=builtin",
            ),
            (Ok(Some(lease)), false) if controller.is_some_and(|it| !looks_in(it, &lease.namespace)) => {
                Finding::problem(
                    format!(
                        "{name} is running in {}, where furrow doesn't look for it, so both work on the same objects",
                        lease.namespace
                    ),
                    format!("Add {} to the chart's controller.fluxNamespaces", lease.namespace),
                )
            }
            (Ok(Some(lease)), false) => {
                Finding::warning(format!("{name} renews Lease {lease}, so furrow leaves its objects alone"), mend)
            }
        });
    }
    findings
}

pub async fn live_lease(client: &Client, rival: &Rival) -> kube::Result<Option<ObjectKey>> {
    let found = crate::steer::leases(client, None, rival.lease()).await?;
    Ok(found.iter().find(|lease| is_renewed(lease, Timestamp::now())).map(|lease| ObjectKey::of(&lease.metadata)))
}

fn looks_in(controller: &Controller, namespace: &str) -> bool {
    controller.home() == namespace
        || controller.flag("--flux-namespaces").unwrap_or("flux-system").split(',').any(|it| it == namespace)
}
