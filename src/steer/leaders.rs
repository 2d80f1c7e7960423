//! Which controllers are at work, by their Leases.

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::ListParams;
use kube::{Api, Client};

use crate::leader::{is_steerable, lease_name};
use crate::object_key::ObjectKey;
use crate::shard::Shard;

/// The shard's Leases that someone holds and has renewed in time.
pub async fn leaders(client: &Client, namespace: Option<&str>, shard: &Shard) -> kube::Result<Vec<Lease>> {
    let is_held = |lease: &Lease| {
        lease.spec.as_ref().is_some_and(|spec| {
            let silence = spec.renew_time.as_ref().map(|time| Timestamp::now().duration_since(time.0).as_secs());
            let has_holder = spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty());
            has_holder
                && silence.is_some_and(|silence| silence <= spec.lease_duration_seconds.unwrap_or_default().into())
        })
    };
    Ok(leases(client, namespace, &lease_name(shard)).await?.into_iter().filter(is_held).collect())
}

pub async fn leases(client: &Client, namespace: Option<&str>, name: &str) -> kube::Result<Vec<Lease>> {
    let api = namespace.map_or_else(|| Api::all(client.clone()), |it| Api::namespaced(client.clone(), it));
    Ok(api.list(&ListParams::default().fields(&format!("metadata.name={name}"))).await?.items)
}

/// Says so if one of `leaders` would ignore what people ask of it.
pub fn outdated(leaders: &[Lease]) -> Option<String> {
    let key = ObjectKey::of(&leaders.iter().find(|lease| !is_steerable(lease))?.metadata);
    Some(format!(
        "the controller with Lease {key} is of a release that ignores freezes, cancellations and one-off plans"
    ))
}

/// The same of a controller that has no shard, as far as the user's rights show it.
pub async fn outdated_controller(client: &Client) -> Option<String> {
    outdated(&leaders(client, None, &Shard::default()).await.ok()?)
}
