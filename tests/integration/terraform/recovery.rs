//! A runner that is killed in mid-apply, and the journal that it leaves.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::stack::{KIND, NAME, Stack, child_of, gunzip, pending};
use crate::support::{Cluster, Moto, Signal, condition, is_running, send_signal, wait_until};

/// Stands still at the gate, once everything in `local.first` is made.
const LAST: &str = r#"
variable "cloud" { type = string }
resource "terraform_data" "last" {
  triggers_replace = local.first
  provisioner "local-exec" { command = "sh ./made.sh '${var.cloud}'" }
}
"#;

const VPCS: &str = r#"
provider "aws" {
  region     = "us-west-2"
  access_key = "test"
  secret_key = "test"

  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
}
resource "aws_vpc" "net" {
  count      = 3
  cidr_block = "10.${count.index}.0.0/16"
  tags       = { Edition = file("edition") }
}
locals { first = aws_vpc.net[*].id }
"#;

/// However slow the machine is, OpenTofu writes no state before the apply ends.
fn auto() -> Value {
    let env = json!([{"name": "TF_STATE_PERSIST_INTERVAL", "value": "3600"}]);
    json!({"approvePlan": "auto", "retryInterval": "1s", "runnerPodTemplate": {"spec": {"env": env}}})
}

fn with_module<'a>(stack: Stack<'a>, first: &str) -> Stack<'a> {
    stack.push(&[("infra/main.tf", LAST), ("infra/first.tf", first)]);
    stack
}

/// Waits until the stored journal has the start of the last resource, and so all that came before.
fn wait_journalled(stack: &Stack) {
    wait_until("the journal to be stored", || {
        let Some(_) = stack.ns.try_get("Secret", "furrow-journal-app") else { return false };
        let runs = stack.ns.secret_bytes("furrow-journal-app");
        let journals = runs.values().map(|run| serde_json::from_slice::<Value>(&gunzip(run)).unwrap());
        journals.filter(|journal| journal["terraform_data.last"]["isFinished"] == false).count() == runs.len()
    });
}

/// The ids of the VPCs that moto has, less its own.
fn vpcs(moto: &Moto) -> Vec<String> {
    let xml = moto.ec2("DescribeVpcs", &[("Filter.1.Name", "tag-key"), ("Filter.1.Value.1", "Edition")]);
    let mut ids: Vec<_> = xml.split("<vpcId>").skip(1).map(|rest| rest.split('<').next().unwrap().to_owned()).collect();
    ids.sort();
    ids
}

fn ids_in_state(stack: &Stack, name: &str) -> Vec<String> {
    let state = stack.state();
    let resource = state["resources"].as_array().unwrap().iter().find(|resource| resource["name"] == name).unwrap();
    let instances = resource["instances"].as_array().unwrap().iter();
    let mut ids: Vec<_> = instances.map(|it| it["attributes"]["id"].as_str().unwrap().to_owned()).collect();
    ids.sort();
    ids
}

fn assert_imports_the_vpcs(stack: &Stack, moto: &Moto) {
    wait_journalled(stack);
    let made = vpcs(moto);
    assert_eq!(made.len(), 3);
    stack.kill_runner();
    let (id, message) = stack.wait_held("ApplyInterrupted");
    stack.release_apply();
    assert_eq!(stack.object()["status"]["plan"]["summary"]["import"], 3);
    assert!(made.iter().all(|id| message.contains(&format!("] (id {id})"))), "{message}");
    assert!(message.contains("before you approve: terraform_data.last"), "{message}");

    stack.approve(&id);
    stack.wait_applied(&id);
    assert_eq!((vpcs(moto), ids_in_state(stack, "net")), (made.clone(), made));
}

#[test]
fn vpcs_that_were_made_or_replaced_are_imported_and_not_made_twice() {
    let (mut stack, moto) = (with_module(Stack::new(), VPCS), Moto::start(Ipv4Addr::LOCALHOST.into()));
    stack.ns = stack.ns.with_timeout(Moto::PATIENCE);
    stack.push(&[("infra/moto_override.tf", &moto.provider_override())]);
    stack.hold_apply(|| stack.create(auto()));
    assert_imports_the_vpcs(&stack, &moto);

    let replaced = vpcs(&moto);
    stack.hold_apply(|| drop(stack.push(&[("infra/first.tf", &VPCS.replace("\"10.", "\"11."))])));
    assert_imports_the_vpcs(&stack, &moto);
    assert!(vpcs(&moto).iter().all(|id| !replaced.contains(id)));
}

#[test]
fn what_cannot_be_imported_is_named_with_its_id_and_the_rest_is_imported() {
    let first = r#"
        resource "random_pet" "pet" { count = 2 }
        resource "terraform_data" "thing" { for_each = toset(["a\"$${b}"]) }
        resource "terraform_data" "unlike" { triggers_replace = "an import doesn't bring this back" }
        locals { first = [random_pet.pet, terraform_data.thing, terraform_data.unlike] }
    "#;
    let stack = with_module(Stack::new(), first);
    stack.hold_apply(|| stack.create(auto()));
    wait_journalled(&stack);
    stack.kill_runner();
    let (id, message) = stack.wait_held("ApplyInterrupted");
    assert!(message.contains("destroy them and make them again: terraform_data.unlike (id "), "{message}");
    assert!(message.contains("so the plan makes them again: random_pet.pet[0] (id "), "{message}");
    let imported = message.split("the plan imports them: terraform_data.thing[").nth(1).expect(&message);
    let thing = imported.split_once("(id ").unwrap().1.split(')').next().unwrap();
    assert_eq!((pending(&stack.check()), stack.creations()), (Some(id.as_str()), 1));

    // The apply that recovers can be killed too.
    stack.hold_apply(|| stack.approve(&id));
    stack.kill_runner();
    let again = stack.wait_plan(&id);
    stack.release_apply();
    stack.approve(&again);
    let object = stack.wait_applied(&again);
    assert_eq!(ids_in_state(&stack, "thing"), [thing]);
    assert!(object["status"]["plan"]["hold"].is_null());
}

#[test]
fn with_the_controller_down_as_well_nothing_is_made_twice_without_a_person() {
    let cluster = Cluster::start();
    let first = r#"
        resource "terraform_data" "gate" {
          provisioner "local-exec" { command = "sh ./made.sh '${var.cloud}'" }
        }
        resource "terraform_data" "unheard" {
          depends_on = [terraform_data.gate]
          provisioner "local-exec" { command = "touch '${var.cloud}/gate'" }
        }
        locals { first = terraform_data.unheard.id }
    "#;
    let stack = with_module(Stack::on(&cluster), first);
    stack.hold_apply(|| stack.create(auto()));
    cluster.controller().kill();
    stack.hold_apply(|| stack.release_apply());
    stack.kill_runner();
    cluster.controller().start();

    let (_, message) = stack.wait_held("ApplyInterrupted");
    assert!(message.contains("look for them too: ") && message.contains("terraform_data.last"), "{message}");
    assert_eq!((condition(&stack.check(), "Ready").status.as_str(), stack.creations()), ("Unknown", 2));
}

#[test]
fn a_destroy_waits_and_names_what_it_would_leave_behind() {
    let stack = with_module(
        Stack::new(),
        "resource \"terraform_data\" \"thing\" {}\nlocals { first = terraform_data.thing.id }",
    );
    let mut spec = auto();
    spec["destroyResourcesOnDeletion"] = json!(true);
    stack.hold_apply(|| stack.create(spec));
    wait_journalled(&stack);
    stack.ns.delete(KIND, NAME);
    let runner = stack.runner_pid().unwrap();
    let cli = stack.cli_pid();
    send_signal(runner, Signal::KILL);
    let message = stack.wait_failed("it is in doubt").message;
    wait_until("its CLI to be ended too", || !is_running(cli));
    assert!(message.contains("It made: terraform_data.thing (id "), "{message}");
}

#[test]
fn a_provider_that_dies_at_work_gives_a_hold() {
    let stack = Stack::new();
    // Writing to a pipe that has no reader never ends.
    rustix::fs::mknodat(rustix::fs::CWD, stack.file("note"), rustix::fs::FileType::Fifo, 0o600.into(), 0).unwrap();
    stack.create(auto());
    wait_until("the provider to be at work", || stack.runner_log().contains("local_file.note: Still creating"));
    send_signal(child_of(stack.cli_pid()), Signal::KILL);
    let (_, message) = stack.wait_held("ApplyInterrupted");
    assert!(message.contains("Plugin did not respond") && message.contains("approve: local_file.note"), "{message}");
}
