//! What Argo CD does with the shipped settings, done with Lua 5.1.

use std::fs::{self, File};

use serde_json::{Map, Value, json};

use crate::support::{checkout, scratch, tool};

pub const HEALTH: &str = "resource.customizations.health.infra.contrib.fluxcd.io_Terraform";
pub const ACTIONS: &str = "resource.customizations.actions.infra.contrib.fluxcd.io_Terraform";

pub fn shipped(file: &str) -> Value {
    serde_yaml::from_slice(&fs::read(checkout().join("deploy/argo-cd").join(file)).unwrap()).unwrap()
}

fn setting(key: &str) -> String {
    shipped("argocd-cm-patch.yaml")["data"][key].as_str().unwrap().to_owned()
}

fn actions() -> Value {
    serde_yaml::from_str(&setting(ACTIONS)).unwrap()
}

#[track_caller]
pub fn health(object: &Value) -> Value {
    run(&setting(HEALTH), object, &json!({})).unwrap()
}

#[track_caller]
pub fn discover(object: &Value) -> Value {
    run(actions()["discovery.lua"].as_str().unwrap(), object, &json!({})).unwrap()
}

/// The merge patch that Argo CD would send, or the script's error.
#[track_caller]
pub fn act(name: &str, object: &Value, parameters: &Value) -> Result<Value, String> {
    let actions = actions();
    let action = actions["definitions"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    let changed = run(action["action.lua"].as_str().unwrap(), object, parameters)?;
    Ok(merge_patch(object, &changed))
}

pub fn run(script: &str, object: &Value, parameters: &Value) -> Result<Value, String> {
    let dir = scratch();
    let input = dir.path().join("input.lua");
    fs::write(&input, format!("return {}, {}, {}", quoted(script), literal(object), literal(parameters))).unwrap();
    let mut lua = tool("lua");
    lua.arg(checkout().join("tests/integration/argo/lua/sandbox.lua")).stdin(File::open(input).unwrap());
    let output = lua.output().unwrap();
    match output.status.success() {
        true => Ok(serde_json::from_slice(&output.stdout).unwrap()),
        false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    }
}

fn literal(value: &Value) -> String {
    let parts: Vec<String> = match value {
        Value::Null => return "nil".into(),
        Value::String(text) => return quoted(text),
        Value::Bool(_) | Value::Number(_) => return value.to_string(),
        Value::Array(items) => items.iter().map(literal).collect(),
        Value::Object(fields) => fields.iter().map(|(key, it)| format!("[{}]={}", quoted(key), literal(it))).collect(),
    };
    format!("{{{}}}", parts.join(","))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.bytes().map(|byte| format!("\\{byte:03}")).collect::<Vec<_>>().concat())
}

fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Some(old_fields), Some(new_fields)) = (old.as_object(), new.as_object()) else { return new.clone() };
    let changed = old_fields.keys().chain(new_fields.keys()).filter(|key| !is_same(&old[key], &new[key]));
    changed.map(|key| (key.clone(), merge_patch(&old[key], &new[key]))).collect::<Map<_, _>>().into()
}

/// Argo CD turns an empty list back into the empty object that it was.
fn is_same(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(_), Value::Array(items)) => items.is_empty(),
        (Value::Object(a), Value::Object(b)) => a.keys().chain(b.keys()).all(|key| is_same(&old[key], &new[key])),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        _ => old == new,
    }
}
