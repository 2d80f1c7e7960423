//! One object's life, from its creation to its destroy, with a fault in each phase.

use std::time::Duration;

use serde_json::{Value, json};

use super::super::stack::{KIND, LEDGER, NAME, STATE, pending};
use super::agenda::Kind;
use super::site::Site;
use crate::support::{Aim, ApiProxy, Cluster, Fault, Tally, condition, is_ready, is_running, wait_until};

pub const PHASES: [Phase; 4] = [Phase::Create, Phase::Approve, Phase::Update, Phase::Destroy];

/// What is made and unmade, and when a person allows it.
const HISTORY: [&str; 9] = [
    "approved",
    "made base",
    "made top 1",
    "approved",
    "unmade top 1",
    "made top 2",
    "deleted",
    "unmade top 2",
    "unmade base",
];
/// Events follow the status. A write that comes later still is counted in the next phase.
const QUIET: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Until the first plan waits.
    Create,
    Approve,
    /// A commit, its plan, the approval and the apply.
    Update,
    /// The object and its source are deleted together.
    Destroy,
}

pub struct Outcome {
    pub tally: Tally,
    /// The site's picture.
    pub end: Value,
}

pub struct Life<'a> {
    site: Site<'a>,
    proxy: &'a ApiProxy,
    /// The controller that this phase's fault is to kill, until it has been started again.
    doomed: Option<u32>,
    /// The plan approved in this phase.
    approved: Option<String>,
    approvals: usize,
}

impl<'a> Life<'a> {
    pub fn new(cluster: &'a Cluster, proxy: &'a ApiProxy) -> Self {
        Self { site: Site::on(cluster), proxy, doomed: None, approved: None, approvals: 0 }
    }

    /// The life that the others are compared with, and so is checked by itself.
    pub fn undisturbed(mut self) -> [Outcome; PHASES.len()] {
        let outcomes = PHASES.map(|phase| self.go_through(phase, None, None));
        let ends: [(usize, &[&str]); _] = [(0, &[]), (3, &["base", "top 1"]), (6, &["base", "top 2"]), (9, &[])];
        for (Outcome { tally, end, .. }, (lines, resources)) in outcomes.iter().zip(ends) {
            println!("undisturbed: {:?}", tally.writes);
            assert_eq!((&end["history"], &end["resources"]), (&json!(HISTORY[..lines]), &json!(resources)));
            assert_eq!(end["state"]["resources"].as_array().map_or(0, Vec::len), resources.len(), "{end:#}");
            assert!(resources.iter().all(|it| end["state"].to_string().contains(&format!("the id of {it}"))));
            let rest = json!([end["lock"], end["hold"], end["setAside"], end["unfinished"]]);
            assert_eq!(rest, json!([null, null, [], [null, false]]));
        }
        let last = &outcomes[PHASES.len() - 1].end;
        assert_eq!(json!([last["secrets"], last["configMaps"]]), json!([[LEDGER, STATE], []]));
        assert_eq!(last["secretFinalizers"], json!([[]]));
        outcomes
    }

    /// Strikes the write with the number in `fault`, and checks that the phase comes to the `usual` end.
    pub fn go_through(&mut self, phase: Phase, fault: Option<(Kind, usize)>, usual: Option<&Value>) -> Outcome {
        if let Some((kind, number)) = fault {
            self.plant(kind, number);
        }
        self.approved = None;
        self.begin(phase);
        wait_until(&format!("the end of {phase:?}"), || {
            self.restart_if_killed(&self.proxy.tally(self.site.namespace()));
            self.carry_on(phase) && self.is_quiet()
        });
        let tally = self.proxy.clear(self.site.namespace());
        self.restart_if_killed(&tally);
        self.doomed = None;

        let end = self.wait_for_picture(usual);
        match phase {
            Phase::Destroy => assert_eq!(self.site.stray_versions(), [""; 0], "left over after the destroy"),
            _ => assert_eq!(self.site.ledger()["applies"], self.approvals, "applies begun, against approvals"),
        }
        Outcome { tally, end }
    }

    fn plant(&mut self, kind: Kind, number: usize) {
        let fault = match kind {
            Kind::Crash => Fault::Kill(*self.doomed.insert(self.site.stack.cluster.controller().pid())),
            Kind::Refusal => Fault::Refuse,
            Kind::LostReply => Fault::LoseReply,
        };
        self.proxy.plant(self.site.namespace(), fault, Aim::Nth(number));
    }

    fn begin(&self, phase: Phase) {
        match phase {
            Phase::Create => self.site.create(),
            Phase::Approve => self.site.shut_gate(),
            Phase::Update => {
                self.site.shut_gate();
                self.site.commit_second_edition();
            }
            Phase::Destroy => {
                self.site.note("deleted");
                self.site.stack.ns.delete(KIND, NAME);
                self.site.stack.ns.delete("GitRepository", NAME);
            }
        }
    }

    /// Does the part of the person and of the cloud. Says whether the phase is over.
    fn carry_on(&mut self, phase: Phase) -> bool {
        let (history, ns) = (self.site.history(), &self.site.stack.ns);
        assert!(HISTORY.starts_with(&history.iter().map(String::as_str).collect::<Vec<_>>()), "{history:?}");
        let (object, source) = (ns.try_get(KIND, NAME), || ns.try_get("GitRepository", NAME));
        let Some(object) = object else { return source().is_none() && self.site.stack.runner_pid().is_none() };
        assert_eq!(object["status"]["plan"]["hold"], Value::Null);
        let waiting = pending(&object).filter(|_| condition(&object, "Ready").reason == "TerraformPlannedWithChanges");
        match phase {
            Phase::Create => {
                waiting.is_some() && source().unwrap()["metadata"]["finalizers"].to_string().contains("in-use")
            }
            Phase::Approve | Phase::Update => {
                if let Some(id) = waiting.filter(|id| self.approved.as_deref() != Some(id)) {
                    self.approve(id);
                }
                // So that each apply stores a state on its way, as well as the final one.
                if self.site.is_gate_shut() && self.site.stored() == ["base"] {
                    self.site.stack.release_apply();
                }
                is_ready(&object)
                    && self.approved.as_ref().is_some_and(|id| object["status"]["plan"]["lastApplied"] == *id)
            }
            Phase::Destroy => false,
        }
    }

    fn approve(&mut self, id: &str) {
        assert_eq!(self.approved.replace(id.to_owned()), None, "{id} asks for a second approval");
        self.site.note("approved");
        self.site.stack.approve(id);
        self.approvals += 1;
    }

    fn is_quiet(&self) -> bool {
        self.proxy.tally(self.site.namespace()).last_write.is_some_and(|at| at.elapsed() > QUIET)
    }

    fn restart_if_killed(&mut self, tally: &Tally) {
        if let Some(pid) = self.doomed.take_if(|_| !tally.struck.is_empty()) {
            wait_until("the controller to die", || !is_running(pid));
            self.site.stack.cluster.controller().start();
        }
    }

    fn wait_for_picture(&self, usual: Option<&Value>) -> Value {
        let mut last = Value::Null;
        wait_until("the end that the undisturbed life has", || {
            let is_new = std::mem::replace(&mut last, self.site.picture()) != last;
            let fields = usual.into_iter().flat_map(|usual| usual.as_object().unwrap());
            let differences: Vec<_> = fields.filter(|(name, usual)| last[name] != **usual).collect();
            for (name, usual) in differences.iter().filter(|_| is_new) {
                println!("{}: {name} is {}, and not yet {usual}", self.site.namespace(), last[name]);
            }
            differences.is_empty()
        });
        last
    }
}

impl Drop for Life<'_> {
    /// A life that fails must not leave its fault, or a dead controller, to the next.
    fn drop(&mut self) {
        let tally = self.proxy.clear(self.site.namespace());
        self.restart_if_killed(&tally);
    }
}
