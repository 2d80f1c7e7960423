//! Has a plan replace and import what a person asked for, and sees that it does.

use super::plan_json::{Plan, ResourceChange};
use crate::protocol::{Address, Failure, OneOff, OneOffAction, Stage, hcl_string};

/// The saved plan holds a copy, so it is there only while planning.
pub const ONE_OFF_FILE: &str = "zzz_furrow_one_off.tf";

pub fn flags(one_offs: &[OneOff]) -> impl Iterator<Item = String> {
    one_offs.iter().filter(|it| it.action == OneOffAction::Replace).map(|it| format!("-replace={}", it.address))
}

pub fn blocks(one_offs: &[OneOff]) -> String {
    let block = |one_off: &OneOff| match &one_off.action {
        OneOffAction::Import { id } => import_block(&one_off.address.to_string(), id),
        OneOffAction::Replace => String::new(),
    };
    one_offs.iter().map(block).collect()
}

/// `address` must be HCL already.
pub fn import_block(address: &str, id: &str) -> String {
    format!("import {{\n  to = {address}\n  id = {}\n}}\n", hcl_string(id))
}

/// The CLI passes over, with a warning at most, an address that it has nothing to do for.
pub fn check(one_offs: &[OneOff], plan: Option<&Plan>) -> Result<(), Failure> {
    for one_off in one_offs {
        let is_it = |it: &&ResourceChange| it.address.parse::<Address>().is_ok_and(|it| it == one_off.address);
        let mut changes = plan.iter().flat_map(|plan| &plan.resource_changes).filter(is_it).map(|it| &it.change);
        let (is_done, why) = match one_off.action {
            OneOffAction::Replace => (changes.any(|it| it.does("create")), "the code has no such instance"),
            OneOffAction::Import { .. } => {
                (changes.any(|it| it.importing.is_some()), "the state has it already, or the code has no such instance")
            }
        };
        if !is_done {
            let message = format!("can't {one_off}: {why}, or spec.targets leaves it out");
            return Err(Failure { stage: Stage::Plan, message });
        }
    }
    Ok(())
}
