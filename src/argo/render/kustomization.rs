//! Kustomizations that only list resources.

use std::collections::BTreeSet;

use serde_json::Value;

use super::manifests::{Collector, broken};
use super::{Files, is_set, tree};
use crate::argo::application::Complaint;
use crate::yaml;

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const FIELDS: [&str; 4] = ["apiVersion", "kind", "metadata", "resources"];
const DEEPEST: usize = 64;

pub fn find(files: &Files, folder: &str) -> Option<String> {
    NAMES.iter().map(|name| tree::join(folder, name)).find(|path| files.contains_key(path))
}

pub fn is_named_so(path: &str) -> bool {
    NAMES.contains(&tree::file_name(path))
}

/// Flux's kind of that name is an object, and has a spec.
pub fn is_one(path: &str, document: &Value) -> bool {
    is_named_so(path) && document["spec"].is_null()
}

pub fn collect(collector: &mut Collector, folder: &str) -> Result<(), Complaint> {
    visit(collector, folder, &mut BTreeSet::from([folder.to_owned()]), 0)
}

fn visit(collector: &mut Collector, folder: &str, seen: &mut BTreeSet<String>, depth: usize) -> Result<(), Complaint> {
    let files = collector.files;
    let path = find(files, folder).ok_or_else(|| Complaint::comparison(format!("{folder} has no {}", NAMES[0])))?;
    let fault = |reason: String| Complaint::comparison(format!("{path}: {reason}"));
    if depth > DEEPEST {
        return Err(fault(format!("kustomizations are nested more than {DEEPEST} deep")));
    }
    for resource in resources(collector, &path)? {
        let target = tree::resolve(files, folder, &resource).map_err(fault)?;
        let is_folder = tree::is_folder(files, &target);
        if !is_folder && !files.contains_key(&target) {
            // A URL may hold a token, so it isn't shown.
            return Err(
                if resource.contains(':') || resource.contains("?ref=") || resource.starts_with("github.com/") {
                    Complaint::invalid_spec(format!("{path}: remote resources are not supported"))
                } else {
                    fault(format!("the resource {resource} does not exist"))
                },
            );
        }
        if !seen.insert(target.clone()) {
            return Err(fault(format!("the resource {resource} is listed twice, or in a cycle")));
        }
        if is_folder {
            visit(collector, &target, seen, depth + 1)?;
        } else {
            let text = yaml::decode(collector.content(&target)?);
            let documents = text.and_then(|text| collector.read(&target, &text));
            documents.and_then(|it| collector.add(&target, it)).map_err(|problem| broken(&target, &problem))?;
        }
    }
    Ok(())
}

fn resources(collector: &mut Collector, path: &str) -> Result<Vec<String>, Complaint> {
    let fault = |reason: &str| Complaint::comparison(format!("{path}: {reason}"));
    let text = yaml::decode(collector.content(path)?).map_err(|problem| broken(path, &problem))?;
    let documents: Result<Vec<_>, _> = collector.reader.documents(&text).collect();
    let documents = documents.map_err(|problem| broken(path, &problem))?;
    let [(_, Value::Object(fields))] = &documents[..] else {
        return Err(fault("a kustomization must be one mapping"));
    };
    let others = fields.iter().filter(|(field, value)| !FIELDS.contains(&field.as_str()) && is_set(value));
    let others: Vec<_> = others.map(|(field, _)| field.as_str()).collect();
    if !others.is_empty() {
        let message =
            format!("{path}: Kustomize is supported only as a list of resources, without {}", others.join(", "));
        return Err(Complaint::invalid_spec(message));
    }
    let listed = serde_json::from_value::<Option<_>>(fields.get("resources").cloned().unwrap_or_default());
    Ok(listed.map_err(|_| fault("resources must be a list of paths"))?.unwrap_or_default())
}
