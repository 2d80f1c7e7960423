//! Argo CD's rules for a plain folder of manifests.

use regex::Regex;
use serde_json::Value;

use super::manifests::Collector;
use super::{File, Files, is_set, kustomization, tree};
use crate::argo::application::Complaint;
use crate::argo::project::glob;
use crate::yaml;

const SKIP_MARKER: &str = "+argocd:skip-file-rendering";
const OBJECT_KEYS: [&str; 6] = ["apiVersion", "kind", "metadata", "spec", "data", "items"];
pub const SUBMODULES: &str = ".gitmodules";

pub fn is_manifest(path: &str) -> bool {
    [".yaml", ".yml", ".json"].iter().any(|ending| path.ends_with(ending))
}

pub fn collect(collector: &mut Collector, folder: &str, options: &Value) -> Result<(), Complaint> {
    if is_set(&options["jsonnet"]) {
        return Err(Complaint::invalid_spec("jsonnet (spec.source.directory.jsonnet) is not supported"));
    }
    let (include, exclude) = (pattern(options, "include")?, pattern(options, "exclude")?);
    // Argo CD reads them, so to go on without would prune what they hold.
    for path in submodules(collector.files).iter().filter(|_| options["recurse"] == true) {
        let Some(relative) = path.strip_prefix(&tree::join(folder, "")) else { continue };
        if !exclude.as_ref().is_some_and(|glob| glob.is_match(&format!("{relative}/"))) {
            return Err(Complaint::invalid_spec(format!(
                "{path} is a submodule, which furrow doesn't fetch: add {relative}/* to spec.source.directory.exclude"
            )));
        }
    }
    for (path, relative) in tree::below(collector.files, folder) {
        let is_chosen = (options["recurse"] == true || !relative.contains('/'))
            && include.as_ref().is_none_or(|glob| glob.is_match(relative))
            && !exclude.as_ref().is_some_and(|glob| glob.is_match(relative));
        if is_chosen && path.ends_with(".jsonnet") {
            return Err(Complaint::invalid_spec(format!("{path}: jsonnet is not supported")));
        }
        if is_chosen && is_manifest(path) {
            collect_file(collector, path)?;
        }
    }
    Ok(())
}

fn collect_file(collector: &mut Collector, path: &str) -> Result<(), Complaint> {
    let bytes = collector.content(path)?;
    let decoded = yaml::decode(bytes);
    let text = decoded.as_ref().map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), String::clone);
    if text.contains(SKIP_MARKER) {
        return Ok(());
    }
    // Argo CD skips more. But what is skipped by mistake is pruned, so a file must parse and be plainly something else.
    let documents = decoded.and_then(|_| collector.read(path, &text));
    let documents = documents.map_err(|problem| unskippable(path, &text, &problem))?;
    let is_other = |(_, document): &(usize, Value)| kustomization::is_one(path, document) || is_data(document);
    if documents.iter().all(is_other) {
        return Ok(());
    }
    collector.add(path, documents).map_err(|problem| unskippable(path, &text, &problem))
}

/// Such as a file of values. A lone string is not: that is how a pointer or a ciphertext reads.
fn is_data(document: &Value) -> bool {
    match document {
        Value::Array(items) => items.iter().filter(|item| item.is_object()).all(is_data),
        Value::Object(fields) => {
            let has = |key: &&str| fields.keys().any(|given| given.eq_ignore_ascii_case(key));
            OBJECT_KEYS.into_iter().filter(has).count() < 2 && fields.values().all(|value| !is_object(value))
        }
        _ => false,
    }
}

/// A stray line above an indented manifest makes it a field.
fn is_object(value: &Value) -> bool {
    OBJECT_KEYS[..3].iter().all(|key| value.get(key).is_some())
}

/// To exclude a manifest would prune its objects, so that is offered only for a file that looks like none.
fn unskippable(path: &str, text: &str, problem: &yaml::Problem) -> Complaint {
    let advice = match OBJECT_KEYS[..2].iter().all(|key| text.contains(key)) {
        true => "",
        false => ". If it has never been a manifest, add it to spec.source.directory.exclude",
    };
    Complaint::comparison(format!("{path}: {problem}{advice}"))
}

/// The paths in `.gitmodules`.
fn submodules(files: &Files) -> Vec<String> {
    let Some(File::Content(bytes)) = files.get(SUBMODULES) else { return Vec::new() };
    let path = |line: &str| {
        let (_, value) = line.split_once('=').filter(|(key, _)| key.trim().eq_ignore_ascii_case("path"))?;
        Some(value.trim().trim_matches('"').to_owned())
    };
    String::from_utf8_lossy(bytes).lines().filter_map(path).collect()
}

fn pattern(options: &Value, field: &str) -> Result<Option<Regex>, Complaint> {
    let malformed = || Complaint::invalid_spec(format!("spec.source.directory.{field} is not a valid glob"));
    let given = options[field].as_str().filter(|it| !it.is_empty());
    given.map(|pattern| glob::compile(pattern, false).ok_or_else(malformed)).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nobody_is_told_to_exclude_a_broken_manifest() {
        let message = |text| unskippable("x.yaml", text, &yaml::Problem::new(3, "a tab")).message;
        assert!(!message("apiVersion: v1\nkind: ConfigMap\n\tdata:").contains("exclude"));
        assert!(message("replicas: 1\nimage:\n\ttag:").contains("exclude"));
    }
}
