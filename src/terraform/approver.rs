//! How a plan came to be approved, for the history.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;

use super::approval::{Approval, Mode};
use super::world::World;
use crate::api::{APPROVE_ANNOTATION, APPROVER_ANNOTATION, Terraform};
use crate::live::Live;
use crate::store::{ApprovedBy, Plan, RunApproval};
use crate::text;

const LONGEST_NAME: usize = 256;

pub fn of(object: &Live<Terraform>, world: &World, plan: &Plan) -> RunApproval {
    let names_it = |id: Option<&str>| Approval::new(None, id).names(&plan.id);
    let (how, field) = if names_it(object.annotation(APPROVE_ANNOTATION)) {
        (ApprovedBy::Annotation, vec!["metadata", "annotations", APPROVE_ANNOTATION])
    } else if names_it(object.raw_spec_field("approvePlan").as_str()) {
        (ApprovedBy::Spec, vec!["spec", "approvePlan"])
    } else {
        let deleted_at = object.metadata().deletion_timestamp.as_ref().filter(|_| world.approval.mode != Mode::Auto);
        let how = if deleted_at.is_some() { ApprovedBy::Deletion } else { ApprovedBy::Auto };
        return RunApproval { how, who: None, at: Some(deleted_at.map_or(plan.confirmed_at, |time| time.0)) };
    };
    let writer = object.metadata().managed_fields.iter().flatten().find(|entry| owns(entry, &field));
    // It names the plan, so that an earlier approver is not taken for this one.
    let signature = object.annotation(APPROVER_ANNOTATION).and_then(|it| it.strip_prefix(&plan.id)?.strip_prefix(' '));
    let who = signature.map(str::to_owned).or_else(|| writer?.manager.clone());
    RunApproval {
        how,
        who: who.map(|who| text::cut(who, LONGEST_NAME)),
        at: writer.and_then(|it| Some(it.time.as_ref()?.0)),
    }
}

fn owns(entry: &ManagedFieldsEntry, field: &[&str]) -> bool {
    let fields = entry.fields_v1.as_ref().map(|fields| &fields.0);
    field.iter().fold(fields, |fields, name| fields?.get(format!("f:{name}"))).is_some()
}
