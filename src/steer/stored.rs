//! Reading what the controller stores beside an object. Most of it takes the right to get Secrets.

use jiff::Timestamp;
use kube::Client;

use super::{Error, ErrorKind, Object, Result, Right};
use crate::protocol::Summary;
use crate::store::{Episode, Ledger, PlanText, StateVersion, Store};

/// At the place that the ledger records, or before the first run, at the spec's.
pub async fn open(client: &Client, object: &Object) -> Result<(Store, Ledger)> {
    let key = object.key();
    match Store::open(client, &key).await {
        Ok((store, ledger)) if ledger.place.is_none() => Ok((store.at(object.place().as_ref()), ledger)),
        Ok(opened) => Ok(opened),
        Err(problem) => {
            Right::core("get", "secrets", &key.namespace).require(client).await?;
            Err(problem.into())
        }
    }
}

/// The plan that the status names. It fails with `PlanChanged` if another has taken its place.
pub async fn waiting_plan(client: &Client, object: &Object) -> Result<PlanText> {
    let id = object.pending_plan()?;
    if object.is_applying() {
        let message = format!("{id} is being applied. To follow that: {}", object.command_with("logs", "--follow"));
        return Err(Error::new(ErrorKind::NoPlan, message));
    }
    let store = match open(client, object).await {
        Err(error) if error.kind == ErrorKind::Forbidden => {
            return published_plan(client, object, id).await.ok_or(error);
        }
        opened => opened?.0,
    };
    match store.waiting_plan().await?.filter(|plan| plan.id == id) {
        Some(plan) if plan.text.is_some() => Ok(plan),
        Some(plan) => Ok(published_plan(client, object, id).await.unwrap_or(plan)),
        None => Err(Error::new(ErrorKind::PlanChanged, format!("{id} of {} no longer waits", object.name()))),
    }
}

/// The current one first.
pub async fn state_versions(client: &Client, object: &Object) -> Result<Vec<StateVersion>> {
    let (store, ledger) = open(client, object).await?;
    Ok(store.state_versions(&ledger).await?)
}

/// With the values that the status leaves out.
pub async fn drift(client: &Client, object: &Object) -> Result<Option<Episode>> {
    Ok(open(client, object).await?.1.open_drift().cloned())
}

/// What `storeReadablePlan: human` shows to those who may read no Secret.
async fn published_plan(client: &Client, object: &Object, id: &str) -> Option<PlanText> {
    let store = Store::without_ledger(client, &object.key()).0.at(object.place().as_ref());
    let (text, status) = (store.read_readable_plan(id).await.ok()??, &object.status);
    let counts = status.plan.summary.clone().unwrap_or_default();
    let [add, change, destroy, import, moved, forget] =
        [counts.add, counts.change, counts.destroy, counts.import, counts.moved, counts.forget]
            .map(|count| count.try_into().unwrap_or_default());
    Some(PlanText {
        id: id.to_owned(),
        revision: status.last_planned_revision.clone().unwrap_or_default(),
        found_at: status.last_plan_at.as_ref().map_or_else(Timestamp::now, |time| time.0),
        destroy: status.plan.is_destroy_plan,
        summary: Summary { add, change, destroy, import, moved, forget, examples: Vec::new() },
        text: Some(text),
    })
}
