//! Argo CD's rules for a plain folder of manifests.

use regex::Regex;
use serde_json::Value;

use super::manifests::{Collector, broken};
use super::{is_set, tree};
use crate::argo::application::Complaint;
use crate::argo::project::glob;
use crate::yaml;

const SKIP_MARKER: &str = "+argocd:skip-file-rendering";

pub fn is_manifest(path: &str) -> bool {
    [".yaml", ".yml", ".json"].iter().any(|ending| path.ends_with(ending))
}

pub fn collect(collector: &mut Collector, folder: &str, options: &Value) -> Result<(), Complaint> {
    if is_set(&options["jsonnet"]) {
        return Err(Complaint::invalid_spec("jsonnet (spec.source.directory.jsonnet) is not supported"));
    }
    let (include, exclude) = (pattern(options, "include")?, pattern(options, "exclude")?);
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
    let text = decoded.as_ref().map_or_else(|_| String::from_utf8_lossy(bytes), |text| text.into());
    if text.contains(SKIP_MARKER) {
        return Ok(());
    }
    let keys = ["apiVersion", "kind", "metadata"];
    let looks_like_manifest =
        keys.iter().all(|key| [":", "\""].iter().any(|end| text.contains(&format!("{key}{end}"))));
    let before = collector.objects.len();
    match decoded.and_then(|text| collector.add(path, &text)) {
        Err(problem) if problem.is_limit || looks_like_manifest || collector.objects.len() > before => {
            Err(broken(path, &problem))
        }
        // Such as a file of values.
        _ => Ok(()),
    }
}

fn pattern(options: &Value, field: &str) -> Result<Option<Regex>, Complaint> {
    let malformed = || Complaint::invalid_spec(format!("spec.source.directory.{field} is not a valid glob"));
    let given = options[field].as_str().filter(|it| !it.is_empty());
    given.map(|pattern| glob::compile(pattern, false).ok_or_else(malformed)).transpose()
}
