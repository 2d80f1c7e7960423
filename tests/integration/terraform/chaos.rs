//! Faults between the controller and the API server. docs/faults.md says how to run all of them.

mod agenda;
mod life;
mod outages;
mod site;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::{env, thread};

use self::agenda::{Agenda, Kind, Scope};
use self::life::{Life, Outcome, PHASES};
use crate::support::{ApiProxy, Cluster};

/// For each kind of fault that leaves the controller alive. A life spends most of its time waiting.
const LIVES_AT_ONCE: usize = 2;

#[test]
fn a_fault_at_any_write_ends_as_the_undisturbed_life_does() {
    let scope = Scope::from_env();
    let (cluster, proxy) = Cluster::behind_proxy();
    let undisturbed = Life::new(&cluster, &proxy).undisturbed();
    let usual_writes = undisturbed.each_ref().map(|outcome| outcome.tally.writes.len());
    let trial = Trial { cluster: &cluster, proxy: &proxy, undisturbed, failures: Mutex::default() };

    let agendas = [Kind::Crash, Kind::Refusal, Kind::LostReply].map(|kind| Agenda::new(kind, scope, usual_writes));
    let [crashes, others @ ..] = &agendas;
    // Alone, since a crash would disturb every other life too.
    trial.work_through(crashes);
    thread::scope(|threads| {
        for agenda in others.iter().flat_map(|agenda| [agenda; LIVES_AT_ONCE]) {
            threads.spawn(|| trial.work_through(agenda));
        }
    });

    println!("\n{}", agenda::table(usual_writes, &agendas));
    let failures = trial.failures.into_inner().unwrap();
    assert!(failures.is_empty(), "with {scope}, these lives ended otherwise:\n{}", failures.join("\n"));
    agendas.iter().for_each(Agenda::assert_struck);
}

struct Trial<'a> {
    cluster: &'a Cluster,
    proxy: &'a ApiProxy,
    undisturbed: [Outcome; PHASES.len()],
    failures: Mutex<Vec<String>>,
}

impl Trial<'_> {
    /// Goes on after a life that fails, so that one long run shows every bug.
    fn work_through(&self, agenda: &Agenda) {
        while let Some(numbers) = agenda.next_life() {
            let mut story = format!("{:?}:", agenda.kind);
            let live = || {
                let mut life = Life::new(self.cluster, self.proxy);
                for (index, (phase, number)) in PHASES.into_iter().zip(numbers).enumerate() {
                    story += &format!(" {phase:?} {number:?}");
                    let outcome =
                        life.go_through(phase, number.map(|it| (agenda.kind, it)), Some(&self.undisturbed[index].end));
                    story += &format!(" {:?}", outcome.tally.struck);
                    if let Some(number) = number {
                        agenda.note(index, number, &outcome);
                    }
                }
            };
            let has_survived = catch_unwind(AssertUnwindSafe(live)).is_ok();
            println!("{} {story}", if has_survived { "ok" } else { "FAILED" });
            if !has_survived {
                self.failures.lock().unwrap().push(story);
            }
        }
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
