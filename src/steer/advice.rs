//! What a person can do about a hold or a failure. Pure.

use serde::Serialize;

use super::{Object, Situation, command_line};
use crate::api::{ONE_OFF_ANNOTATION, PlanHold};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Advice {
    pub text: String,
    pub command: Option<String>,
}

impl Object {
    /// What to do before approving, or in its place.
    pub(super) fn advise_on_hold(&self, situation: Situation, hold: &PlanHold) -> Situation {
        let advise = |situation: Situation, text: &str, verb: &str| situation.advise(text, self.command(verb));
        match hold.reason.as_str() {
            "StateVanished" => advise(situation, "Put furrow's last copy of the state back", "state rollback"),
            "StateReplaced" => advise(situation, "See which versions of the state are kept", "state history").advise(
                "Go back to one, unless the present state is the right one",
                self.command_with("state rollback", "VERSION"),
            ),
            "ApplyInterrupted" => advise(situation, "See how far the last apply came", "history").advise(
                "Import what it made and this plan would make again",
                self.command_with("import", "ADDRESS ID"),
            ),
            "StateNotSaved" => {
                advise(situation, "Find the state that was refused, for `state pull --at`", "state history")
            }
            "StateMoved" | "ModuleHasOwnState" if self.place().is_some_and(|place| !place.is_own()) => situation
                .advise("If the right state is elsewhere, bring it in", self.command_with("state push", "FILE")),
            "StateEdited" => {
                let situation = advise(situation, "See what was changed", "state diff");
                advise(situation, "Make the code agree with that, or undo it", "state rollback")
            }
            "Cancelled" => advise(situation, "Find the cancelled run, whose log says how far it came", "history"),
            "OneOff" if self.annotation(ONE_OFF_ANNOTATION).is_some() => {
                situation.advise("To take the request back, add --withdraw to the replace or import that made it", None)
            }
            "OneOff" => advise(situation, "See why the one-off apply failed", "history"),
            "NamespaceRemade" => situation.advise(
                "Bring the earlier state back, from the controller's namespace",
                command_line(&format!("restore -n {} --rescued-in NAMESPACE", self.key().namespace)),
            ),
            _ => situation,
        }
    }

    pub(super) fn advise_on_failure(&self, situation: Situation, reason: &str) -> Situation {
        let (text, command) = match reason {
            "ArtifactFailed" | "DependencyCycle" => ("See its source and dependencies", self.command("tree")),
            "StateUnreadable" | "DeletionHeld" => {
                ("Put a kept version of the state back", self.command("state rollback"))
            }
            "RunnerFailed" => ("Look the installation over", command_line("check")),
            "BreakTheGlassEnded" => ("Let it run again", self.command_with("break-glass", "--end")),
            _ if reason.starts_with("TFExec") => ("Read the run's log", self.command("logs")),
            _ => return situation,
        };
        situation.advise(text, command)
    }
}
