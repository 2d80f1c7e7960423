//! The annotations that ask for something once: `cancel` and `one-off`. Each is removed when it has been served.

use jiff::Timestamp;

use super::world::World;
use crate::api::{CANCEL_ANNOTATION, ONE_OFF_ANNOTATION, Terraform};
use crate::conditions::Problem;
use crate::live::Live;
use crate::protocol::OneOff;
use crate::store::{Cancellation, Hold, HoldReason, Ledger};
use crate::{digest, text};

const LONGEST_NAME: usize = 256;
const LONGEST_LIST: usize = 1000;

/// One that the ledger has not recorded.
pub fn cancellation(object: &Live<Terraform>, ledger: &Ledger) -> Option<Cancellation> {
    let asked = object.annotation(CANCEL_ANNOTATION)?;
    let (request, by) = (digest::sha256(asked), asked.split_once(' ').map(|it| text::cut(it.1.into(), LONGEST_NAME)));
    let is_new = ledger.cancellation.as_ref().is_none_or(|last| last.request != request);
    is_new.then(|| Cancellation { request, by, at: Timestamp::now(), is_holding: true })
}

/// Those that no apply has answered.
pub fn one_offs(object: &Live<Terraform>, ledger: &Ledger) -> Result<Vec<OneOff>, Problem> {
    let mut all = OneOff::read_all(object.annotation(ONE_OFF_ANNOTATION)).map_err(|why| {
        Problem::stall("InvalidSpec", format!("the annotation {ONE_OFF_ANNOTATION} can't be read, so remove it: {why}"))
    })?;
    all.retain(|one_off| !ledger.spent_one_offs.contains(&one_off.key()));
    Ok(all)
}

/// It comes after the status, so that whoever sees an annotation go can read what came of it.
pub async fn clear_served(object: &mut Live<Terraform>, world: &World) -> kube::Result<()> {
    if world.ledger.apply.is_some() || world.run.as_ref().is_some_and(|run| run.is_cancelled) {
        return Ok(());
    }
    if object.annotation(CANCEL_ANNOTATION).is_some() && world.cancellation.is_none() {
        object.annotate(CANCEL_ANNOTATION, None).await?;
    }
    if let Ok(open) = one_offs(object, &world.ledger)
        && OneOff::read_all(object.annotation(ONE_OFF_ANNOTATION)).is_ok_and(|all| all != open)
    {
        object.annotate(ONE_OFF_ANNOTATION, OneOff::write_all(&open).as_deref()).await?;
    }
    Ok(())
}

impl World {
    pub fn one_offs(&self) -> &[OneOff] {
        self.desired.as_ref().map_or(&[], |desired| &desired.one_offs)
    }

    /// Whether a person has asked for or withdrawn something that no plan has taken in yet.
    pub fn is_steered(&self) -> bool {
        let was_one_off = self.ledger.plan.as_ref().is_some_and(|plan| plan.is_one_off());
        (was_one_off || !self.one_offs().is_empty() || self.ledger.open_cancellation().is_some())
            && self.finding().is_none()
    }

    pub fn one_off_hold(&self) -> Option<Hold> {
        let first = self.one_offs().first()?;
        let describe = |one_off: &OneOff| match &one_off.by {
            Some(by) => format!("{one_off} (asked by {})", text::cut(by.clone(), LONGEST_NAME)),
            None => one_off.to_string(),
        };
        let asked = text::list(&self.one_offs().iter().map(describe).collect::<Vec<_>>(), LONGEST_LIST);
        let message = format!(
            "This is a one-off plan, to {asked}. `furrow {} {} --withdraw` takes it back",
            first.verb(),
            self.ledger.owner
        );
        Some(Hold { reason: HoldReason::OneOff, message })
    }
}
