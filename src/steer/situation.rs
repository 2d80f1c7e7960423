//! Where an object stands, whether it needs a person, and what they can do. Pure.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::{Advice, Error, ErrorKind, Object, Result, command_line};
use crate::api::{GLASS_IS_BROKEN, PlanSummary};
use crate::conditions::{READY, RECONCILING, STALLED};
use crate::terraform::is_plan_id;

/// The eight digits that people go by, and the rest.
static LONG_DIGEST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(sha(?:1|256):[0-9a-f]{8})[0-9a-f]{32,}").expect("a valid pattern"));

/// The most urgent comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Phase {
    /// It is not tried again until something changes.
    Stalled,
    Failed,
    /// A policy forbids the plan.
    Denied,
    Locked,
    /// The plan needs approval, and there is a reason to read it with care.
    Held,
    NeedsApproval,
    /// Nothing will repair the drift.
    Drifted,
    Applying,
    Planning,
    Deleting,
    /// For something that comes by itself, such as a dependency or an apply window.
    Waiting,
    /// The controller has not reported on this spec.
    Pending,
    /// There is a plan, under `planOnly`.
    Planned,
    Suspended,
    Ready,
}

impl Phase {
    /// Whether something went wrong, as against waiting for a decision.
    pub fn is_failure(self) -> bool {
        self <= Self::Locked
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Situation {
    pub phase: Phase,
    pub needs_person: bool,
    /// The first line can stand alone.
    pub message: String,
    pub advice: Vec<Advice>,
}

impl Situation {
    fn new(phase: Phase, message: impl Into<String>) -> Self {
        let message = LONG_DIGEST.replace_all(&message.into(), "$1").into_owned();
        Self { phase, needs_person: phase <= Phase::Drifted, message, advice: Vec::new() }
    }

    pub(super) fn advise(mut self, text: impl Into<String>, command: impl Into<Option<String>>) -> Self {
        self.advice.push(Advice { text: text.into(), command: command.into() });
        self
    }

    pub fn headline(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

impl Object {
    pub fn situation(&self) -> Situation {
        let situation = self.reported_situation();
        if !self.is_deleting() || !situation.needs_person {
            return situation;
        }
        situation.advise("Or let it go, and leave the resources behind", self.command_with("delete", "--abandon"))
    }

    /// The id of the plan that an approval would apply.
    pub fn approvable(&self) -> Result<&str> {
        let (name, situation) = (self.name(), self.situation());
        let refuse = |why: String| Err(Error::new(ErrorKind::Refused, why));
        if !self.can_apply() {
            let setting = if self.spec.plan_only { "planOnly" } else { "approvePlan: disable" };
            return refuse(format!("{name} has {setting}, so it applies no plan"));
        }
        self.require_active()?;
        let id = self.pending_plan()?;
        match self.condition(READY).is_some_and(|ready| ready.reason == "TerraformPlannedWithChanges") {
            true => Ok(id),
            false if situation.phase == Phase::Applying => refuse(format!("{id} is being applied already")),
            false => refuse(format!("{id} of {name} can't be approved now: {}", situation.headline())),
        }
    }

    /// The whole id of the plan that an approval would apply, if `id` names it.
    pub fn approvable_as(&self, id: &str) -> Result<&str> {
        if !is_plan_id(id) {
            let message = format!("{id:?} is not a plan's id, which is `plan-` and at least 8 hex digits");
            return Err(Error::new(ErrorKind::Refused, message));
        }
        let plan = &self.status.plan;
        if let Some(applied) = plan.last_applied.as_ref().filter(|applied| applied.starts_with(id)) {
            let kind = if plan.pending.is_some() { ErrorKind::PlanChanged } else { ErrorKind::Refused };
            return Err(Error::new(kind, format!("{applied} has been applied already")));
        }
        match &plan.pending {
            Some(waiting) if !waiting.starts_with(id) => {
                let message = format!("{id} is not approved: the plan of {} is now {waiting}", self.name());
                Err(Error::new(ErrorKind::PlanChanged, message))
            }
            _ => self.approvable(),
        }
    }

    /// The id of the stored plan, whether or not it can be approved.
    pub fn pending_plan(&self) -> Result<&str> {
        self.status.plan.pending.as_deref().ok_or_else(|| {
            let situation = self.situation();
            let message =
                format!("{} has no waiting plan ({}: {})", self.name(), situation.phase, situation.headline());
            Error::new(ErrorKind::NoPlan, message)
        })
    }

    pub fn require_active(&self) -> Result<()> {
        let message = || format!("{} is suspended, so nothing runs: {}", self.name(), self.command("resume"));
        if self.is_suspended() { Err(Error::new(ErrorKind::Refused, message())) } else { Ok(()) }
    }

    /// Whether all that comes of itself, and soon, has come.
    pub fn is_settled(&self) -> bool {
        let reason = self.condition(READY).map(|ready| ready.reason.as_str());
        match self.situation().phase {
            Phase::Pending | Phase::Planning | Phase::Applying | Phase::Deleting | Phase::Locked => false,
            Phase::Waiting => !matches!(reason, Some("DependencyNotReady" | "TerraformPlannedWithChanges")),
            _ => true,
        }
    }

    /// What a routine check waits for, which `Ready` doesn't say.
    pub fn delay(&self) -> Option<&str> {
        let message = self.condition(RECONCILING)?.message.as_str();
        let is_news = self.condition(READY).is_some_and(|ready| ready.message != message);
        (is_news && !message.starts_with("Waiting for approval")).then_some(message)
    }

    /// Whether its runner stands still for a person to work in.
    pub fn is_glass_broken(&self) -> bool {
        self.condition(READY).is_some_and(|ready| ready.message == GLASS_IS_BROKEN)
    }

    fn reported_situation(&self) -> Situation {
        let ready = self.condition(READY);
        let is_applying = self.is_applying();
        if self.is_suspended() && !is_applying && (!self.is_deleting() || self.destroys_on_deletion()) {
            let phase = if self.is_deleting() { Phase::Stalled } else { Phase::Suspended };
            return Situation::new(phase, "spec.suspend is set, so nothing runs")
                .advise("Let it run again", self.command("resume"));
        }
        let Some(ready) = ready.filter(|ready| is_applying || (self.is_observed() && ready.reason != "Suspended"))
        else {
            return Situation::new(Phase::Pending, "The controller has not reported on this spec yet")
                .advise("If this lasts, look the installation over", command_line("check"));
        };
        let is = |phase| Situation::new(phase, &ready.message);
        match (ready.status.as_str(), ready.reason.as_str()) {
            ("True", _) if self.is_deleting() => Situation::new(Phase::Deleting, "Deletion in progress"),
            ("True", _) => is(Phase::Ready),
            (_, "TerraformPlannedWithChanges") => self.planned(&ready.message),
            (_, "ApplyWindowClosed" | "Frozen") => is(Phase::Waiting),
            (_, "DependencyNotReady") => is(Phase::Waiting).advise("See what it waits for", self.command("tree")),
            (_, "ReplanRequested") => is(Phase::Planning),
            (_, "DeletionBlockedByDependantsReason") => is(Phase::Deleting)
                .advise("Delete the objects that depend on it, or take it out of their dependsOn", None),
            (_, "PolicyDenied") => is(Phase::Denied)
                .advise("Read the plan", self.command("plan"))
                .advise("Change the code, or the PlanPolicy", None),
            _ if self.is_glass_broken() => {
                Situation::new(Phase::Waiting, "A person works in its runner, so nothing runs")
                    .advise("End that session", self.command_with("break-glass", "--end"))
            }
            (_, "DriftDetected") => self.drifted(&ready.message),
            ("False", reason) => self.failed(reason, &ready.message),
            _ if is_applying || ["Applying", "Destroying"].iter().any(|it| ready.message.starts_with(it)) => {
                is(Phase::Applying)
            }
            _ if self.is_deleting() => is(Phase::Deleting),
            _ => is(Phase::Planning),
        }
    }

    fn planned(&self, reported: &str) -> Situation {
        let plan = &self.status.plan;
        let id = plan.pending.as_deref().unwrap_or("The plan");
        let counts = plan.summary.as_ref().map(|it| format!(": {}", it.counts())).unwrap_or_default();
        if !self.can_apply() {
            let message = format!("{id} is not applied under planOnly{counts}");
            let situation = match self.status.drift {
                Some(_) => self.drifted(&message),
                None => Situation::new(Phase::Planned, message),
            };
            return situation.advise("Read the plan", self.command("plan"));
        }
        if self.approves(id) {
            return Situation::new(Phase::Waiting, format!("{id} is approved, and its apply has not begun"));
        }
        let purpose = if plan.is_drift_detection_plan { ", to repair drift" } else { "" };
        let mut situation = match &plan.hold {
            Some(hold) => {
                Situation::new(Phase::Held, format!("{id} is held ({}){counts}\n{}", hold.reason, hold.message))
            }
            None => Situation::new(Phase::NeedsApproval, format!("{id} waits for approval{purpose}{counts}")),
        };
        // What follows says why an offered id approves nothing, or that the plan is unstable.
        if let Some((_, rest)) = reported.rsplit_once("to approve this plan. ") {
            situation.message += &format!("\n{rest}");
        }
        let situation = plan.hold.iter().fold(situation, |situation, hold| self.advise_on_hold(situation, hold));
        situation.advise("Read the plan, and approve it", self.command("approve"))
    }

    fn drifted(&self, message: &str) -> Situation {
        Situation::new(Phase::Drifted, message)
            .advise("See what has changed", self.command("drift"))
            .advise("Undo that, change the code to match, or let this object apply", None)
    }

    fn failed(&self, reason: &str, message: &str) -> Situation {
        if let Some(lock) = &self.status.lock.pending {
            return Situation::new(Phase::Locked, message).advise(
                format!("If the run that holds the lock {lock} is dead, free it"),
                self.command("force-unlock"),
            );
        }
        let is_stalled = self.condition(STALLED).is_some_and(|stalled| stalled.status == "True");
        let situation = Situation::new(if is_stalled { Phase::Stalled } else { Phase::Failed }, message);
        let situation = self.advise_on_failure(situation, reason);
        let text = match is_stalled {
            true => "It is not retried by itself. Mend the cause, and then",
            false => "It is retried by itself. To try now",
        };
        situation.advise(text, self.command_with("reconcile", "--wait"))
    }
}

impl PlanSummary {
    /// As the CLI words them.
    pub(crate) fn counts(&self) -> String {
        let rare = [(self.import, "import"), (self.moved, "move"), (self.forget, "forget")];
        let usual = [(self.add, "add"), (self.change, "change"), (self.destroy, "destroy")];
        let counts = usual.into_iter().chain(rare.into_iter().filter(|(count, _)| *count > 0));
        counts.map(|(count, verb)| format!("{count} to {verb}")).collect::<Vec<_>>().join(", ")
    }
}
