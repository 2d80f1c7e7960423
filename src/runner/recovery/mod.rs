//! Plans after an apply that ended without a final state: imports what it made, and names the rest.

mod account;
mod stale;

use std::collections::{BTreeMap, VecDeque};

pub use account::account;

use super::module::remove;
use super::one_off::import_block;
use super::plan::{Shown, run_plan, show};
use super::plan_json::{Plan, ResourceChange};
use super::session::{Session, at};
use crate::protocol::{Failure, Journal, PlanTask, Stage};
use crate::runner::transcript::say;

/// The saved plan holds a copy, so it is there only while planning.
pub const IMPORTS_FILE: &str = "zzz_furrow_imports.tf";
/// Each is a whole plan.
const MOST_TRIALS: usize = 16;

#[derive(Clone, Copy)]
struct Import<'a> {
    resource: &'a ResourceChange,
    id: &'a str,
}

/// `bare` is the plan with no imports of furrow's.
pub async fn plan(
    session: &Session<'_>,
    task: &PlanTask,
    journal: &Journal,
    bare: Shown,
) -> Result<Option<Shown>, Failure> {
    let imports = wanted_imports(&bare.plan, journal);
    if imports.is_empty() {
        return Ok(Some(bare));
    }
    say!("\nfurrow: planning again, to import what an interrupted apply made");
    stale::forget(session, imports.iter().map(|import| import.resource)).map_err(at(Stage::Plan))?;
    let shown = plan_with_most(session, task, imports).await;
    remove(&session.module().0.join(IMPORTS_FILE)).map_err(at(Stage::Plan))?;
    shown
}

fn wanted_imports<'a>(plan: &'a Plan, journal: &'a Journal) -> Vec<Import<'a>> {
    let creates = plan.resource_changes.iter().filter(|resource| resource.change.actions == ["create"]);
    creates
        .filter_map(|resource| Some(Import { resource, id: journal.0.get(&resource.address)?.id.as_ref()? }))
        .collect()
}

/// One import that fails fails the whole plan, and the CLI doesn't always say which.
async fn plan_with_most(
    session: &Session<'_>,
    task: &PlanTask,
    imports: Vec<Import<'_>>,
) -> Result<Option<Shown>, Failure> {
    let attempt = async |imports: &[Import]| {
        session.module().write(IMPORTS_FILE, blocks(imports)).map_err(at(Stage::Plan))?;
        run_plan(session, task).await
    };
    let (mut untried, mut accepted, mut last) = (VecDeque::from([imports]), Vec::new(), None);
    for _ in 0..MOST_TRIALS {
        let Some(group) = untried.pop_front() else { break };
        match attempt(&[accepted.as_slice(), &group].concat()).await {
            Ok(planned) => {
                accepted.extend(group);
                last = Some(planned);
            }
            Err(failure) => {
                untried.extend(split(group, &failure.message));
                last = None;
            }
        }
    }
    let planned = match last {
        Some(planned) => planned,
        None => attempt(&accepted).await?,
    };
    show(session, planned).await
}

/// By type, and then in halves, unless the type can't be imported at all.
fn split<'a>(group: Vec<Import<'a>>, error: &str) -> Vec<Vec<Import<'a>>> {
    let mut by_type = BTreeMap::<&str, Vec<_>>::new();
    group.iter().for_each(|import| by_type.entry(&import.resource.resource_type).or_default().push(*import));
    let is_unsupported = ["Import Not Implemented", "doesn't support import"].iter().any(|words| error.contains(words));
    match (by_type.len(), group.len()) {
        (2.., _) => by_type.into_values().collect(),
        (_, length @ 2..) if !is_unsupported => group.chunks(length.div_ceil(2)).map(<[_]>::to_vec).collect(),
        _ => Vec::new(),
    }
}

/// Each address is the CLI's own, from the plan.
fn blocks(imports: &[Import]) -> String {
    imports.iter().map(|import| import_block(&import.resource.address, import.id)).collect()
}

#[cfg(test)]
mod tests {
    use hcl_edit::structure::Body;

    use super::*;

    #[test]
    fn an_id_stays_text() {
        let id = "a\"\n}${file(\"x\")}%{ if true }\\";
        let resource = ResourceChange { address: "a.b[\"k\"]".into(), ..ResourceChange::default() };
        let body: Body = blocks(&[Import { resource: &resource, id }]).parse().unwrap();
        let block = body.blocks().next().unwrap();
        assert_eq!(block.body.get_attribute("id").unwrap().value.as_str(), Some(id));
    }
}
