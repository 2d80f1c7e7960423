//! Finds the variables that a module declares with a list, set, tuple, map or object type.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use hcl_edit::Ident;
use hcl_edit::expr::Expression;
use hcl_edit::parser::{parse_body, parse_expr};
use serde_json::Value;

/// A file that doesn't parse declares nothing here: the CLI reports it better.
pub fn collections(folder: &Path) -> io::Result<BTreeSet<String>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (rest, json) = name.strip_suffix(".json").map_or((name.as_str(), ""), |rest| (rest, ".json"));
        let Some((stem, kind @ ("tf" | "tofu"))) = rest.rsplit_once('.') else { continue };
        let shadowed = kind == "tf" && folder.join(format!("{stem}.tofu{json}")).is_file();
        if !shadowed && !name.starts_with('.') && path.is_file() {
            let overrides = stem == "override" || stem.ends_with("_override");
            files.push((overrides, path, !json.is_empty()));
        }
    }
    files.sort();

    let mut types = BTreeMap::new();
    for (_, path, json) in files {
        let text = super::clean(&String::from_utf8_lossy(&fs::read(path)?));
        types.extend(if json { in_json(&text) } else { in_hcl(&text) });
    }
    types.retain(|name, collection| *collection && Ident::try_new(name.as_str()).is_ok());
    Ok(types.into_keys().collect())
}

fn in_hcl(text: &str) -> Vec<(String, bool)> {
    let body = parse_body(text).unwrap_or_default();
    let typed = body.get_blocks("variable").filter_map(|block| {
        Some((block.labels.first()?.as_str().to_owned(), is_collection(&block.body.get_attribute("type")?.value)))
    });
    typed.collect()
}

fn in_json(text: &str) -> Vec<(String, bool)> {
    let root: Value = serde_json::from_str(text).unwrap_or_default();
    let variables = entries(&root).filter(|(key, _)| *key == "variable").flat_map(|(_, blocks)| entries(blocks));
    let typed = variables.filter_map(|(name, body)| {
        let (_, kind) = entries(body).find(|(key, _)| *key == "type")?;
        Some((name.clone(), is_collection(&parse_expr(kind.as_str()?.trim()).ok()?)))
    });
    typed.collect()
}

/// HCL's JSON form takes an array of objects wherever it takes an object.
fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_object).flatten()
}

fn is_collection(kind: &Expression) -> bool {
    let keyword = match kind {
        Expression::Parenthesis(inner) => return is_collection(inner.inner()),
        Expression::FuncCall(call) => call.name.name.as_str(),
        Expression::Variable(name) => name.as_str(),
        _ => return false,
    };
    matches!(keyword, "list" | "set" | "tuple" | "map" | "object")
}
