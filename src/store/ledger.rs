//! The ledger: the one record that safety rests on. It changes only by compare-and-swap.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::parts::Stored;
use super::{Cancellation, Echo, Episode, Interrupted, Place, Restless, RunApproval};
use crate::conditions::Problem;
use crate::digest::{self, Fingerprint};
use crate::protocol::{Effects, Summary};

const FORMAT: u32 = 1;
/// The same layout, stored while a release that knows only the first would misread it.
const STEERED_FORMAT: u32 = 2;
const ID_DIGITS: usize = 12;
const MOST_PARTS: usize = 2000;
const LOST_RUNS_KEPT: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    format: u32,
    /// The object's whole name, since the Secret's may be cut.
    pub owner: String,
    /// Where its state is. `None` until the ledger is first stored.
    pub place: Option<Place>,
    /// Random. Digests that are shown, such as plan ids, are made under it.
    pub key: String,
    /// How many applies have begun.
    pub applies: u64,
    /// How many saved plans were withdrawn or replaced without being applied.
    pub withdrawals: u64,
    pub state: Option<Version>,
    /// `state` is stored as a version, and may not have reached the canonical Secret.
    pub unfinished_write: bool,
    /// Newest first.
    pub earlier_states: Vec<Version>,
    /// States that lost out to another, and may be the right one. They are never deleted.
    pub set_aside: Vec<Aside>,
    /// Applies whose runner went missing, and may still hand in a state. Newest first.
    pub lost_runs: Vec<LostRun>,
    /// The plan that can be applied.
    pub plan: Option<Plan>,
    /// The apply in progress.
    pub apply: Option<Apply>,
    pub last_apply: Option<EndedApply>,
    pub hold: Option<Hold>,
    /// The state had resources before furrow came to it, and no apply has succeeded since.
    pub is_inherited: bool,
    /// The lineage that the object's own backend last showed, if that state had resources.
    pub remote_lineage: Option<String>,
    /// The inputs that the infrastructure was last known to match. A change under them is drift.
    pub settled: Option<String>,
    pub provider_lock: Option<ProviderLock>,
    /// The CLI of the last apply that succeeded.
    pub engine: Option<String>,
    /// The ServiceAccount that a runner last ran under.
    pub service_account: Option<String>,
    /// The newest episode of drift. One that has ended stays until the next, so that none is missed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<Episode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restless: Option<Restless>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interrupted: Option<Interrupted>,
    /// Versions that are no longer kept, until their Secrets are deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped_states: Vec<Stored>,
    /// The last that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancellation: Option<Cancellation>,
    /// The keys of the one-off requests that an apply has answered. Newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spent_one_offs: Vec<String>,
    /// A person has changed the state, and the code is not yet known to agree with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_edited: bool,
}

/// One state file, kept in immutable Secrets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub stored: Stored,
    pub lineage: String,
    pub serial: u64,
    /// The digest of the version that it replaced.
    pub parent: Option<String>,
    /// `None` if furrow didn't write it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<Author>,
    /// Who made it by hand, and how.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<String>,
}

/// The apply that wrote a state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Author {
    pub revision: String,
    pub plan: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aside {
    pub version: Version,
    /// The lost run that sent it.
    pub run: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostRun {
    pub run: String,
    pub runner: String,
}

/// What a plan starts from. A plan is good only while all of it stands still.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Basis {
    pub inputs: String,
    /// The digest of the state file.
    pub state: Option<String>,
    pub applies: u64,
    /// The keys of the one-off requests.
    #[serde(default, rename = "oneOffs", skip_serializing_if = "Vec::is_empty")]
    pub one_offs: Vec<String>,
}

impl Basis {
    fn fingerprint(&self) -> Fingerprint {
        let mut digest = Fingerprint::default();
        digest.add(&self.inputs).add(self.state.as_deref().unwrap_or_default()).add(self.applies.to_be_bytes());
        self.one_offs.iter().for_each(|key| _ = digest.add(key));
        digest
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub id: String,
    pub basis: Basis,
    pub revision: String,
    /// The reconcile request that it answers.
    pub request: Option<String>,
    /// When this id was first planned.
    pub found_at: Timestamp,
    /// When the stored file was last known to be what a new plan gives.
    pub confirmed_at: Timestamp,
    pub destroy: bool,
    pub drift: bool,
    pub engine: String,
    /// It was approved already when it was last confirmed.
    pub confirmed_approved: bool,
    /// `None` for a plan that changes nothing.
    pub changes: Option<Summary>,
    /// Attributes that differ in every plan.
    pub unstable: BTreeSet<String>,
    pub file: Stored,
    pub companion: Stored,
    /// `None` if no rule binds the object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judgement: Option<Judgement>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub echo: Option<Echo>,
    /// It holds only what a module that never converges changes every time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_restless: bool,
    /// Its companion holds its text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_text: bool,
    /// The digest of what it does, to compare with the plan that a merge request showed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effects: Option<String>,
}

/// What policies say of a plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    /// The digest of the rules.
    pub rules: String,
    pub held: Option<String>,
    pub denied: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Apply {
    pub run: String,
    /// The id of the one runner that may send state for it.
    pub runner: String,
    pub plan: Plan,
    pub began_at: Timestamp,
    /// The hold that its approval answered, which comes back unless the apply succeeds.
    pub hold: Option<Hold>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<RunApproval>,
    /// Its runner is to stop.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cancelled: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EndedApply {
    pub apply: Apply,
    pub ended_at: Timestamp,
    /// What the next plan would start from, if nothing else changed.
    pub left: Basis,
    pub failure: Option<Problem>,
    /// Why a health check failed after it.
    pub unhealthy: Option<String>,
    /// It ended without a final state.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_interrupted: bool,
}

/// While there is one, only a plan that is approved by its id is applied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub reason: HoldReason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HoldReason {
    ApplyInterrupted,
    StateVanished,
    StateReplaced,
    StateMoved,
    StateNotSaved,
    ModuleHasOwnState,
    Takeover,
    EngineChanged,
    FirstApply,
    NamespaceRemade,
    /// Never stored as a hold: it belongs to one plan.
    Policy,
    Cancelled,
    /// It belongs to one plan too, unless that plan's apply fails.
    OneOff,
    StateEdited,
}

impl HoldReason {
    /// Whether resources may exist that the state doesn't record.
    pub fn doubts_state(self) -> bool {
        !matches!(
            self,
            Self::ModuleHasOwnState
                | Self::Takeover
                | Self::EngineChanged
                | Self::FirstApply
                | Self::Policy
                | Self::Cancelled
                | Self::OneOff
                | Self::StateEdited
        )
    }
}

/// The provider versions that `init` chose for some inputs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProviderLock {
    pub inputs: String,
    pub text: String,
}

impl Ledger {
    pub fn new(owner: &str) -> Self {
        Self {
            format: FORMAT,
            owner: owner.to_owned(),
            place: None,
            key: digest::random_token(),
            applies: 0,
            withdrawals: 0,
            state: None,
            unfinished_write: false,
            earlier_states: Vec::new(),
            set_aside: Vec::new(),
            lost_runs: Vec::new(),
            plan: None,
            apply: None,
            last_apply: None,
            hold: None,
            is_inherited: false,
            remote_lineage: None,
            settled: None,
            provider_lock: None,
            engine: None,
            service_account: None,
            drift: None,
            restless: None,
            interrupted: None,
            dropped_states: Vec::new(),
            cancellation: None,
            spent_one_offs: Vec::new(),
            is_edited: false,
        }
    }

    pub fn state_digest(&self) -> Option<String> {
        self.state.as_ref().map(|version| version.stored.digest.clone())
    }

    /// The revision is no part of an id, so the commit that approves a plan doesn't replace it.
    /// The two counts are, so no id comes back once its plan has stopped waiting.
    pub fn plan_id(&self, basis: &Basis, effects: &Effects) -> String {
        let mut digest = basis.fingerprint();
        digest.add(self.withdrawals.to_be_bytes()).add(&effects.configuration);
        for (name, change) in &effects.changes {
            digest.add(name).add(change);
        }
        format!("plan-{}", &digest.finish_keyed(&self.key)[..ID_DIGITS])
    }

    /// It gives no input away.
    pub fn basis_digest(&self, basis: &Basis) -> String {
        basis.fingerprint().finish_keyed(&self.key)[..ID_DIGITS].to_owned()
    }

    pub fn withdraw_plan(&mut self) {
        self.withdrawals += u64::from(self.plan.take().is_some());
    }

    /// The commit point. Refuses unless `apply` is of the stored plan, and no other has begun since.
    pub fn begin_apply(&mut self, apply: Apply) -> bool {
        let is_current = self.plan.as_ref() == Some(&apply.plan) && self.applies == apply.plan.basis.applies;
        let is_newly_held = self.hold.is_some() && apply.hold.is_none();
        if self.apply.is_some() || !is_current || is_newly_held {
            return false;
        }
        self.applies += 1;
        self.apply = Some(apply);
        (self.plan, self.hold, self.settled) = (None, None, None);
        self.lift_requested_holds();
        true
    }

    /// Does nothing unless `run` is the apply in progress.
    pub fn end_apply(&mut self, run: &str, failure: Option<Problem>, hold: Option<Hold>, now: Timestamp) {
        let Some(mut apply) = self.apply.take_if(|apply| apply.run == run) else { return };
        let inputs = apply.plan.basis.inputs.clone();
        self.settled = failure.is_none().then(|| inputs.clone());
        if failure.is_none() {
            (self.engine, self.is_inherited) = (Some(apply.plan.engine.clone()), false);
            self.interrupted = None;
            // It is answered, and would keep the ledger in the later format.
            apply.hold.take_if(|hold| hold.is_asked_for());
            self.end_drift(Some(&apply.plan.id), now);
        }
        let unanswered = apply.hold.clone().or_else(|| apply.plan.hold_after_failure()).filter(|_| failure.is_some());
        self.hold = self.hold.take().or(hold).or(unanswered);
        self.spend_one_offs(&apply.plan);
        let left = Basis { inputs, state: self.state_digest(), applies: self.applies, one_offs: Vec::new() };
        self.last_apply =
            Some(EndedApply { apply, ended_at: now, left, failure, unhealthy: None, is_interrupted: false });
    }

    /// Undoes `begin_apply` for a `run` that no runner was given, so that its approval is not spent on nothing.
    pub fn take_back(&mut self, run: &str) {
        let Some(Apply { plan, hold, is_cancelled, .. }) = self.apply.take_if(|apply| apply.run == run) else { return };
        self.applies = plan.basis.applies;
        self.settled = plan.drift.then(|| plan.basis.inputs.clone());
        (self.plan, self.hold) = (Some(plan), self.hold.take().or(hold));
        if is_cancelled {
            self.withdraw_plan();
        }
    }

    /// Notes that the runner of the apply `run` can't be found, and so may not have ended.
    pub fn lose_run(&mut self, run: &str) {
        let Some(apply) = self.apply.as_ref().filter(|apply| apply.run == run) else { return };
        self.lost_runs.insert(0, LostRun { run: apply.run.clone(), runner: apply.runner.clone() });
        self.lost_runs.truncate(LOST_RUNS_KEPT);
    }

    /// Lifts the holds that are answered when `inputs` plan no change: all that they create is then
    /// in the state.
    pub fn lift_answered_hold(&mut self, inputs: &str) {
        let is_accounted_for = self.is_accounted_for(inputs);
        self.hold.take_if(|hold| match hold.reason {
            HoldReason::StateNotSaved => is_accounted_for,
            HoldReason::StateMoved | HoldReason::NamespaceRemade => true,
            _ => hold.is_asked_for(),
        });
        self.lift_requested_holds();
        self.lift_interruption(inputs);
    }

    /// For when `inputs` plan no creation and no import.
    pub fn lift_interruption(&mut self, inputs: &str) {
        let is_accounted_for = self.is_accounted_for(inputs);
        if self.hold.take_if(|hold| hold.reason == HoldReason::ApplyInterrupted && is_accounted_for).is_some() {
            self.interrupted = None;
        }
    }

    /// A plan speaks for the last apply only if it has the same inputs, and that runner has ended.
    fn is_accounted_for(&self, inputs: &str) -> bool {
        self.last_apply.as_ref().is_some_and(|last| {
            let is_lost = self.lost_runs.iter().any(|lost| lost.run == last.apply.run);
            last.left.inputs == inputs && !is_lost && last.apply.hold.is_none()
        })
    }

    /// Keeps what belongs to the state. With a new key, no old approval fits an object made again.
    pub(super) fn outlive_owner(&self) -> Self {
        Self {
            place: self.place.clone(),
            engine: self.engine.clone(),
            is_inherited: self.is_inherited,
            remote_lineage: self.remote_lineage.clone(),
            applies: self.applies,
            state: self.state.clone(),
            unfinished_write: self.unfinished_write,
            earlier_states: self.earlier_states.clone(),
            set_aside: self.set_aside.clone(),
            lost_runs: self.lost_runs.clone(),
            hold: self.hold.clone(),
            interrupted: self.interrupted.clone(),
            dropped_states: self.dropped_states.clone(),
            cancellation: self.cancellation.clone(),
            is_edited: self.is_edited,
            ..Self::new(&self.owner)
        }
    }

    /// A tenant can edit its ledger, and each part is a name in the controller's memory and a request.
    fn within_bounds(self) -> Result<Self, String> {
        let plans = self.plan.iter().flat_map(|plan| [&plan.file, &plan.companion]);
        let all = self.kept_states().map(|version| &version.stored).chain(&self.dropped_states).chain(plans);
        match all.fold(0, |sum, stored| stored.parts.saturating_add(sum)) <= MOST_PARTS {
            true => Ok(self),
            false => Err(format!("it names over {MOST_PARTS} Secrets: restore it from a backup")),
        }
    }

    /// Whether it knows of anything that an apply may have made.
    pub fn is_worth_saving(&self) -> bool {
        self.state.is_some() || self.doubts_state()
    }

    pub(super) fn doubts_state(&self) -> bool {
        !self.set_aside.is_empty() || self.interrupted.is_some() || self.apply.is_some()
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let format = if self.is_steered() { STEERED_FORMAT } else { FORMAT };
        serde_json::to_vec(&Self { format, ..self.clone() }).expect("a ledger is plain data")
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        // Not serde's message, which can quote the key.
        let damaged =
            |error: serde_json::Error| format!("it is damaged at byte {}: restore it from a backup", error.column());
        match serde_json::from_slice::<Header>(bytes).map_err(damaged)?.format {
            FORMAT | STEERED_FORMAT => {
                Self { format: FORMAT, ..serde_json::from_slice(bytes).map_err(damaged)? }.within_bounds()
            }
            other => Err(format!("it has format {other}, from a newer furrow: upgrade the controller")),
        }
    }
}

#[cfg(test)]
mod tests;
