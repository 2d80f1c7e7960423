//! Asking an object for something once: to cancel its run, or for a one-off plan.

use jiff::Timestamp;
use kube::Client;
use serde_json::{Value, json};

use super::actions::annotate;
use super::{Error, ErrorKind, Object, Phase, Result, username};
use crate::api::{CANCEL_ANNOTATION, ONE_OFF_ANNOTATION, RECONCILE_REQUEST_ANNOTATION};
use crate::conditions::READY;
use crate::freeze::FROZEN;
use crate::object_key::ObjectKey;
use crate::protocol::{Address, MOST_ONE_OFFS, OneOff, OneOffAction};

/// The controller removes the annotation once the run has ended.
pub async fn cancel(client: &Client, key: &ObjectKey) -> Result<Object> {
    let request = [Some(Timestamp::now().to_string()), username(client).await].into_iter().flatten();
    let request = request.collect::<Vec<_>>().join(" ");
    let change = |object: &Object| {
        if object.is_under_way() {
            return Ok(json!({CANCEL_ANNOTATION: request}));
        }
        let instead = match object.one_offs().unwrap_or_default().first() {
            Some(one_off) => {
                format!("To take its one-off plan back: {}", object.command_with(one_off.verb(), "--withdraw"))
            }
            None => format!("To keep an apply from beginning: {}", object.command("freeze")),
        };
        Err(refused(format!("{} has no run to cancel ({}). {instead}", key.name, object.situation().phase)))
    };
    annotate(client, key, &format!("cancel the run of {key}"), change).await
}

/// It joins those that wait, in place of any for the same address. Its `at` is also a reconcile request.
pub async fn ask_one_off(client: &Client, key: &ObjectKey, action: OneOffAction, address: Address) -> Result<OneOff> {
    let asked = OneOff { action, address, at: Timestamp::now(), by: username(client).await };
    let change = |object: &Object| {
        object.require_active()?;
        if !object.can_apply() {
            return Err(refused(format!("{} has planOnly or approvePlan: disable, so it applies no plan", key.name)));
        }
        if object.spec.destroy || object.is_deleting() {
            return Err(refused(format!("{} is being destroyed or deleted, so it can't {asked}", key.name)));
        }
        let mut all = object.one_offs()?;
        all.retain(|other| other.address != asked.address);
        all.push(asked.clone());
        if all.len() > MOST_ONE_OFFS {
            return Err(refused(format!("{} has {MOST_ONE_OFFS} requests waiting: approve those first", key.name)));
        }
        Ok(json!({ONE_OFF_ANNOTATION: OneOff::write_all(&all), RECONCILE_REQUEST_ANNOTATION: asked.at.to_string()}))
    };
    annotate(client, key, &format!("change {key}"), change).await?;
    Ok(asked)
}

/// Gives those that it took back. It fails if there are none, or their apply has begun.
pub async fn withdraw_one_offs(
    client: &Client,
    key: &ObjectKey,
    is_meant: impl Fn(&OneOff) -> bool,
) -> Result<Vec<OneOff>> {
    let mut withdrawn = Vec::new();
    let change = |object: &Object| -> Result<Value> {
        let kept: Vec<_>;
        (withdrawn, kept) = object.one_offs()?.into_iter().partition(&is_meant);
        if withdrawn.is_empty() {
            let others: Vec<_> = kept.iter().map(ToString::to_string).collect();
            let message = match others.is_empty() {
                true => format!("{} has no request to withdraw", key.name),
                false => format!("{} has no such request, only to {}", key.name, others.join(", ")),
            };
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        if object.is_applying() {
            return Err(refused(format!("{} is applying. To stop that: {}", key.name, object.command("cancel"))));
        }
        Ok(json!({ONE_OFF_ANNOTATION: OneOff::write_all(&kept)}))
    };
    annotate(client, key, &format!("change {key}"), change).await?;
    Ok(withdrawn)
}

impl Object {
    /// Whether the status shows a run, or a plan that will be applied with no more word from anyone.
    pub fn is_under_way(&self) -> bool {
        let reason = self.condition(READY).map_or("", |ready| &ready.reason);
        let is_approved = self.status.plan.pending.as_ref().is_some_and(|id| self.approves(id));
        let is_active = self.situation().phase != Phase::Suspended;
        let is_ahead = ["Progressing", "ApplyWindowClosed", FROZEN].contains(&reason) || self.delay().is_some();
        self.is_applying() || (is_active && (is_ahead || is_approved))
    }

    /// Whether an apply has begun, and not ended.
    pub fn is_applying(&self) -> bool {
        self.condition("Apply").is_some_and(|apply| apply.status == "Unknown")
    }

    fn one_offs(&self) -> Result<Vec<OneOff>> {
        OneOff::read_all(self.annotation(ONE_OFF_ANNOTATION)).map_err(|why| {
            refused(format!(
                "the annotation {ONE_OFF_ANNOTATION} of {} can't be read, so remove it: {why}",
                self.name()
            ))
        })
    }
}

fn refused(message: String) -> Error {
    Error::new(ErrorKind::Refused, message)
}
