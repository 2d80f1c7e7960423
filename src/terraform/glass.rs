//! Whether a person asks for a session in the runner, and whether one from before a restart is still open.

use crate::api::{BREAK_GLASS_ANNOTATION, GLASS_IS_BROKEN, Terraform};
use crate::conditions::{self, READY};
use crate::live::Live;
use crate::run::{Contact, Health, Runner};

/// It has an answer for a spec that is wrong elsewhere.
pub fn is_wanted(object: &Live<Terraform>) -> bool {
    *object.raw_spec_field("breakTheGlass") == true || object.annotation(BREAK_GLASS_ANNOTATION).is_some()
}

/// The runner's own word counts, and until that has come, the status that the last controller left.
pub fn is_inherited(object: &Live<Terraform>, runner: Option<&Runner>, contact: Option<&Contact>) -> bool {
    let Some(runner) = runner.filter(|runner| runner.health == Health::Running) else { return false };
    match contact.filter(|contact| contact.runner == runner.id) {
        Some(contact) => contact.is_in_earlier_session,
        None => conditions::find(&object.status.conditions, READY).is_some_and(|it| it.message == GLASS_IS_BROKEN),
    }
}
