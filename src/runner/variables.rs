//! Writes the module's variables, and renders its `main.tf.tpl`.

mod declared;
mod literal;
#[cfg(test)]
mod tests;

use std::io;

use serde_json::{Map, Value, json};

use super::module::{Module, remove};
use super::template::Data;
use crate::protocol::{MAIN_TEMPLATE, Variables};

const JSON_FILE: &str = "generated.auto.tfvars.json";
const HCL_FILE: &str = "generated.auto.tfvars";
const NO_VALUE: &str = "<no value>";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Variables(String),
    #[error("{0}")]
    Template(String),
}

pub fn write(module: &Module, variables: &Variables) -> Result<(), Error> {
    let mut all = Map::new();
    if let Some(values) = &variables.values {
        let data = Data::new(&json!(variables.template_data));
        all.insert("values".to_owned(), render(values, &data, "values").map_err(Error::Variables)?);
    }
    all.extend(variables.given.clone());
    render_main(module, &all).map_err(|cause| Error::Template(format!("{MAIN_TEMPLATE}: {cause}")))?;

    let hcl = take_collections(module, variables, &mut all).map_err(Error::Variables)?;
    let written = if hcl.is_empty() { remove(&module.0.join(HCL_FILE)) } else { module.write(HCL_FILE, hcl) };
    written
        .and_then(|()| module.write(JSON_FILE, Value::Object(all).to_string()))
        .map_err(|error| Error::Variables(format!("can't write the variables: {error}")))
}

fn render(value: &Value, data: &Data, path: &str) -> Result<Value, String> {
    match value {
        Value::String(source) => data.render_typed(source).map_err(|cause| format!("{path}: {cause}")),
        Value::Array(items) => {
            items.iter().enumerate().map(|(place, item)| render(item, data, &format!("{path}[{place}]"))).collect()
        }
        Value::Object(entries) => {
            let mut rendered = Map::new();
            for (key, item) in entries {
                let path = format!("{path}.{key}");
                let key = data.render(key).map_err(|cause| format!("{path}: {cause}"))?;
                if rendered.insert(key, render(item, data, &path)?).is_some() {
                    return Err(format!("{path}: another key renders to the same text"));
                }
            }
            Ok(Value::Object(rendered))
        }
        other => Ok(other.clone()),
    }
}

fn render_main(module: &Module, variables: &Map<String, Value>) -> Result<(), String> {
    let source = match module.read(MAIN_TEMPLATE) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        read => String::from_utf8(read.map_err(|error| error.to_string())?).map_err(|_| "the file is not UTF-8")?,
    };
    let mut data = variables.clone();
    if let Some(values) = variables.get("values") {
        data.insert("Values".to_owned(), values.clone());
    }
    let main = Data::new(&Value::Object(data)).render_file(&clean(&source))?;
    // How Go prints a key that is missing.
    if let Some(at) = main.find(NO_VALUE).filter(|_| !source.contains(NO_VALUE)) {
        return Err(format!(
            "it prints a key that is missing, in line {} of its result",
            main[..at].split('\n').count()
        ));
    }
    module.write("main.tf", main).map_err(|error| format!("can't write main.tf: {error}"))
}

/// Moves the text that is meant as a collection out of `all`, into HCL for the CLI to evaluate.
fn take_collections(module: &Module, variables: &Variables, all: &mut Map<String, Value>) -> Result<String, String> {
    let mut hcl = String::new();
    if variables.textual.is_empty() {
        return Ok(hcl);
    }
    let collections = declared::collections(&module.0).map_err(|error| format!("can't read the module: {error}"))?;
    for name in variables.textual.intersection(&collections) {
        if let Some(Value::String(text)) = all.get(name) {
            let expression = literal::enclose(&clean(text)).map_err(|fault| {
                format!("variable {name:?} is declared as a list, set, tuple, map or object, but its text {fault}")
            })?;
            hcl += &format!("{name} = {expression}\n");
            all.remove(name);
        }
    }
    Ok(hcl)
}

/// Undoes what Windows editors add.
fn clean(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}
