//! OpenTofu's encrypted state.

use serde_json::json;

use super::stack::{KIND, NAME, Stack};
use crate::support::condition;

const ENCRYPTION: &str = r#"
key_provider "pbkdf2" "key" {
  passphrase = "correct-horse-battery-staple"
  iterations = 200000
}
method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
state { method = method.aes_gcm.method }
plan { method = method.aes_gcm.method }
"#;

#[test]
fn it_is_stored_encrypted_and_gives_outputs_until_it_is_destroyed() {
    let stack = Stack::new();
    stack.push(&[("infra/encryption.tf", &format!("terraform {{\nencryption {{{ENCRYPTION}}}\n}}"))]);
    let spec = json!({"writeOutputsToSecret": {"name": "outputs"}, "destroyResourcesOnDeletion": true});
    let stack = stack.apply_first(spec);
    let state = stack.state();
    assert!(state["encrypted_data"].is_string() && !state.to_string().contains("hello"), "{state}");
    assert_eq!(stack.ns.secret("outputs")["note"], "hello 1");
    assert_eq!(condition(&stack.check(), "Ready").reason, "NoDrift");

    stack.ns.delete(KIND, NAME);
    stack.wait_gone();
    assert_eq!((stack.note(), stack.creations()), (None, 1));
}

#[test]
fn a_key_from_the_environment_works_and_a_wrong_one_changes_nothing() {
    let stack = Stack::new();
    let with_key =
        |text: &str| json!({"runnerPodTemplate": {"spec": {"env": [{"name": "TF_ENCRYPTION", "value": text}]}}});
    let stack = stack.apply_first(with_key(ENCRYPTION));
    let state = stack.state();
    assert!(state["encrypted_data"].is_string());

    stack.edit(with_key(&ENCRYPTION.replace("horse", "donkey")));
    stack.wait_failed("decrypt");
    assert_eq!((stack.state(), stack.creations()), (state, 1));
}
