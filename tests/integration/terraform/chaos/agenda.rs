//! Which writes are still to be struck, and the count of those that were.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Mutex, MutexGuard};

use sha2::{Digest, Sha256};

use super::life::{Outcome, PHASES};
use super::variable;

const VARIABLE: &str = "FURROW_CHAOS";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Crash,
    Refusal,
    LostReply,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    All,
    Sample { seed: u64 },
}

impl Scope {
    pub fn from_env() -> Self {
        let scope = match variable(VARIABLE).as_deref() {
            Some("all") => Self::All,
            Some(seed) => Self::Sample { seed: seed.parse().expect("FURROW_CHAOS is neither `all` nor a number") },
            None => Self::Sample { seed: getrandom::u32().unwrap().into() },
        };
        println!("{scope}");
        scope
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::All => write!(formatter, "{VARIABLE}=all"),
            Self::Sample { seed } => write!(formatter, "{VARIABLE}={seed}"),
        }
    }
}

/// For one kind of fault.
pub struct Agenda {
    pub kind: Kind,
    scope: Scope,
    phases: Mutex<[Progress; PHASES.len()]>,
}

struct Progress {
    usual_writes: usize,
    due: VecDeque<usize>,
    survived: usize,
}

impl Agenda {
    pub fn new(kind: Kind, scope: Scope, usual_writes: [usize; PHASES.len()]) -> Self {
        let progress = |phase: usize| {
            let usual_writes = usual_writes[phase];
            let due = match scope {
                Scope::All => (1..=usual_writes + 1).collect(),
                Scope::Sample { seed } => {
                    let draw = |life| 1 + random(&format!("{seed} {kind:?} {phase} {life}")) % usual_writes;
                    (0..super::LIVES_AT_ONCE).map(draw).collect()
                }
            };
            Progress { usual_writes, due, survived: 0 }
        };
        Self { kind, scope, phases: Mutex::new(std::array::from_fn(progress)) }
    }

    /// The number of the write to strike in each phase.
    pub fn next_life(&self) -> Option<[Option<usize>; PHASES.len()]> {
        let numbers = self.phases().each_mut().map(|phase| phase.due.pop_front());
        numbers.iter().any(Option::is_some).then_some(numbers)
    }

    /// The count of writes varies, so a phase may end before the one that was aimed at, or have more than usual.
    pub fn note(&self, phase: usize, number: usize, outcome: &Outcome) {
        let (progress, has_struck) = (&mut self.phases()[phase], !outcome.tally.struck.is_empty());
        progress.survived += usize::from(has_struck);
        match self.scope {
            Scope::All if has_struck && number > progress.usual_writes => progress.due.push_back(number + 1),
            Scope::Sample { .. } if !has_struck => progress.due.push_back(number.div_ceil(2)),
            _ => {}
        }
    }

    pub fn assert_struck(&self) {
        for (phase, progress) in PHASES.iter().zip(&*self.phases()) {
            let fewest = match self.scope {
                // A few writes, such as a status that the next one overtakes, are not made every time.
                Scope::All => progress.usual_writes * 3 / 4,
                Scope::Sample { .. } => super::LIVES_AT_ONCE,
            };
            assert!(progress.survived >= fewest, "{:?} struck {phase:?} only {} times", self.kind, progress.survived);
        }
    }

    fn phases(&self) -> MutexGuard<'_, [Progress; PHASES.len()]> {
        self.phases.lock().unwrap()
    }
}

/// The faults that struck and were survived, as docs/faults.md has them.
pub fn table(usual_writes: [usize; PHASES.len()], agendas: &[Agenda]) -> String {
    let row = |title: &str, counts: [usize; PHASES.len()]| {
        let cells: String = counts.iter().map(|count| format!(" {count} |")).collect();
        format!("| {title} |{cells} {} |\n", counts.iter().sum::<usize>())
    };
    let titles: String = PHASES.iter().map(|phase| format!(" {phase:?} |")).collect();
    let mut table = format!("| |{titles} All |\n|{}\n", " --- |".repeat(PHASES.len() + 2));
    table += &row("Writes when undisturbed", usual_writes);
    for agenda in agendas {
        let title = match agenda.kind {
            Kind::Crash => "Crashes survived",
            Kind::Refusal => "Refusals survived",
            Kind::LostReply => "Lost replies survived",
        };
        table += &row(title, agenda.phases().each_ref().map(|phase| phase.survived));
    }
    table
}

fn random(seed: &str) -> usize {
    let digest = Sha256::digest(seed);
    u16::from_be_bytes([digest[0], digest[1]]).into()
}
