//! Finds the values that are marked `sensitive`. The CLI hides them in a plan, but not in a provider's error.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use hcl_edit::expr::Expression;
use hcl_edit::parser::parse_body;
use hcl_edit::structure::Attribute;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// Whatever is given for the sensitive variables of the module in `folder`, as text or JSON.
pub fn in_variables(folder: &Path) -> Vec<String> {
    let (mut names, mut given) = (BTreeSet::new(), Vec::new());
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let name = path.to_string_lossy();
        let (rest, is_json) = name.strip_suffix(".json").map_or((&*name, false), |rest| (rest, true));
        let Some((_, kind @ ("tf" | "tofu" | "tfvars"))) = rest.rsplit_once('.') else { continue };
        // The CLI reports a file that can't be read.
        let text = fs::read_to_string(&path).unwrap_or_default();
        let content = if is_json { serde_json::from_str(&text).unwrap_or_default() } else { as_json(&text) };
        if kind == "tfvars" {
            given.extend(content.as_object().cloned().unwrap_or_default());
            continue;
        }
        for (name, variable) in content["variable"].as_object().into_iter().flatten() {
            names.extend((variable["sensitive"] == true).then(|| name.clone()));
            given.push((name.clone(), variable["default"].clone()));
        }
    }
    given.retain(|(name, value)| names.contains(name) && (value.is_string() || value.is_array() || value.is_object()));
    let texts = given.iter().map(|(_, value)| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    texts.chain(names.iter().filter_map(|name| env::var(format!("TF_VAR_{name}")).ok())).collect()
}

/// A file's attributes and `variable` blocks, as HCL's JSON form has them.
fn as_json(text: &str) -> Value {
    let entry = |attribute: &Attribute| (attribute.key.as_str().to_owned(), literal(&attribute.value));
    let body = parse_body(text).unwrap_or_default();
    let variables: serde_json::Map<_, _> = (body.get_blocks("variable"))
        .filter_map(|it| Some((it.labels.first()?.as_str().to_owned(), it.body.attributes().map(entry).collect())))
        .collect();
    let variables = (!variables.is_empty()).then(|| ("variable".to_owned(), variables.into()));
    body.attributes().map(entry).chain(variables).collect()
}

/// An object becomes the list of its values, since keys are not masked.
fn literal(expression: &Expression) -> Value {
    match expression {
        Expression::Bool(truth) => (*truth.value()).into(),
        Expression::String(text) => text.value().as_str().into(),
        Expression::HeredocTemplate(heredoc) => heredoc.template.to_string().into(),
        Expression::Array(items) => items.iter().map(literal).collect(),
        Expression::Object(entries) => entries.iter().map(|(_, value)| literal(value.expr())).collect(),
        _ => Value::Null,
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State<'a> {
    outputs: serde_json::Map<String, Value>,
    #[serde(borrow)]
    resources: Vec<Resource<'a>>,
}

#[derive(Deserialize)]
struct Resource<'a> {
    #[serde(borrow)]
    instances: Vec<&'a RawValue>,
}

/// The outputs and attributes that are sensitive strings. A whole object has too many common words in it.
pub fn in_state(state: &[u8]) -> Vec<String> {
    let State { outputs, resources } = serde_json::from_slice(state).unwrap_or_default();
    let outputs = outputs.values().filter(|output| output["sensitive"] == true);
    let mut found: Vec<String> = outputs.filter_map(|output| output["value"].as_str()).map(str::to_owned).collect();
    for instance in resources.iter().flat_map(|resource| &resource.instances) {
        let instance: Value = serde_json::from_str(instance.get()).unwrap_or_default();
        let paths = instance["sensitive_attributes"].as_array().into_iter().flatten().filter_map(Value::as_array);
        let values = paths.filter_map(|path| path.iter().try_fold(&instance["attributes"], follow)?.as_str());
        found.extend(values.map(str::to_owned));
    }
    found
}

/// An attribute's step has its name as the value, and an index's has a value with a type.
fn follow<'a>(from: &'a Value, step: &Value) -> Option<&'a Value> {
    match step["value"].get("value").unwrap_or(&step["value"]) {
        Value::String(name) => from.get(name),
        index => from.get(usize::try_from(index.as_u64()?).ok()?),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_what_is_given_for_a_sensitive_variable_and_for_no_other() {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [
            (
                "a.tf",
                "variable \"a\" {\n sensitive = true\n default = \"one\"\n}\nvariable \"plain\" { default = \"no\" }",
            ),
            ("b.tofu.json", r#"{"variable": {"b": {"sensitive": true}}}"#),
            ("c.auto.tfvars", "b = { key = \"two\" }\nplain = \"no\""),
            ("d.auto.tfvars.json", r#"{"a": "three", "plain": "no"}"#),
            ("broken.tf", "variable {"),
        ] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let found: BTreeSet<_> = in_variables(folder.path()).into_iter().collect();
        assert_eq!(found, ["one", r#"["two"]"#, "three"].map(String::from).into());
    }

    #[test]
    fn finds_the_sensitive_strings_of_a_state() {
        let name = |name| json!({"type": "get_attr", "value": name});
        let first = json!({"type": "index", "value": {"type": "number", "value": 0}});
        let instance = json!({
            "attributes": {"id": "no", "result": "two", "keys": ["three", "no"]},
            "sensitive_attributes": [[name("result")], [name("keys"), first], [name("gone")]],
        });
        let outputs = json!({"a": {"value": "one", "sensitive": true}, "b": {"value": "no"}});
        let state = json!({"outputs": outputs, "resources": [{"instances": [instance]}]});
        assert_eq!(in_state(state.to_string().as_bytes()), ["one", "two", "three"]);
        assert_eq!(in_state(b""), [""; 0]);
    }
}
