//! Reads the variables, files and settings that a spec takes from Secrets and ConfigMaps.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use k8s_openapi::api::core::v1::{EnvVarSource, SecretReference};
use kube::Client;
use serde_json::Value;

use crate::api::{DataKind, FileLocation, TerraformSpec};
use crate::conditions::Problem;
use crate::object_key::{ObjectKey, check_name};
use crate::protocol::{Blob, MappedFile, Variables};
use crate::referenced::{Data, Referenced, text};

const VARIABLES_FAILED: &str = "VarsGenerationFailed";
const SETUP_FAILED: &str = "TFExecNewFailed";
/// One Secret can be named any number of times, and each job is held in memory.
const LARGEST_TOTAL: usize = 16 << 20;
const TYPE_ENDING: &str = "__type";

pub struct Reader<'a> {
    client: &'a Client,
    key: &'a ObjectKey,
    spec: &'a TerraformSpec,
    size: usize,
    /// The values that came from Secrets.
    pub secrets: BTreeSet<String>,
}

impl<'a> Reader<'a> {
    pub fn new(client: &'a Client, key: &'a ObjectKey, spec: &'a TerraformSpec) -> Self {
        Self { client, key, spec, size: 0, secrets: BTreeSet::new() }
    }

    pub async fn variables(&mut self) -> Result<Variables, Problem> {
        let spec = self.spec;
        let mut variables = Variables { values: spec.values.clone(), ..Variables::default() };
        for input in &spec.read_inputs_from_secrets {
            let from = self.field("spec.readInputsFromSecrets", VARIABLES_FAILED);
            let data = from.read(DataKind::Secret, &input.name, false).await?.unwrap_or_default();
            let mut values = BTreeMap::new();
            for (key, bytes) in data.iter().filter(|(key, _)| !is_type_of_another(key, &data)) {
                let value = self.take(DataKind::Secret, bytes)?;
                let typed = data.contains_key(&format!("{key}{TYPE_ENDING}")).then(|| serde_json::from_str(&value));
                let not_json = |_| {
                    let message = format!("key {key:?} of Secret {:?} has a type, but is not JSON", input.name);
                    Problem::retry(VARIABLES_FAILED, message)
                };
                values.insert(key.clone(), typed.transpose().map_err(not_json)?.unwrap_or(Value::String(value)));
            }
            variables.template_data.insert(input.alias.clone(), values);
        }

        let mut give = |name: &str, value: Value, is_text: bool| {
            variables.given.insert(name.to_owned(), value);
            variables.textual.remove(name);
            variables.textual.extend(is_text.then(|| name.to_owned()));
        };
        for variable in &spec.vars {
            match (&variable.value, &variable.value_from) {
                (None, Some(source)) => {
                    if let Some(value) = self.value_from(&variable.name, source).await? {
                        give(&variable.name, value.into(), true);
                    }
                }
                (Some(_), Some(_)) => {
                    return Err(invalid(format!("spec.vars: {:?} has both value and valueFrom", variable.name)));
                }
                (value, None) => give(&variable.name, value.clone().unwrap_or_default(), false),
            }
        }
        for reference in &spec.vars_from {
            let entries = reference.vars_keys.iter().map(|entry| split_entry(entry)).collect::<Result<Vec<_>, _>>()?;
            let from = self.field("spec.varsFrom", VARIABLES_FAILED);
            for (name, value) in self.pick(from, reference.kind, &reference.name, entries, reference.optional).await? {
                give(&name, value.into(), true);
            }
        }
        Ok(variables)
    }

    pub async fn backend_settings(&mut self) -> Result<BTreeMap<String, String>, Problem> {
        let mut settings = BTreeMap::new();
        for reference in &self.spec.backend_configs_from {
            let entries = reference.keys.iter().map(|key| (key.as_str(), key.as_str())).collect();
            let from = self.field("spec.backendConfigsFrom", "TFExecInitFailed");
            settings.extend(self.pick(from, reference.kind, &reference.name, entries, reference.optional).await?);
        }
        Ok(settings)
    }

    pub async fn files(&mut self) -> Result<Vec<MappedFile>, Problem> {
        let mut files = Vec::new();
        for mapping in &self.spec.file_mappings {
            let path = mapping.path.trim_start_matches('/');
            if !is_file_inside(Path::new(path)) {
                return Err(invalid(format!("spec.fileMappings: {:?} is no file inside its location", mapping.path)));
            }
            let (name, key) = (&mapping.secret_ref.name, mapping.secret_ref.key.as_deref().unwrap_or_default());
            let content =
                self.field("spec.fileMappings", SETUP_FAILED).read_key(DataKind::Secret, name, key, false).await?;
            let content = content.unwrap_or_default();
            self.take(DataKind::Secret, &content)?;
            let in_home = mapping.location == FileLocation::Home;
            files.push(MappedFile { in_home, path: path.to_owned(), content: content.into() });
        }
        Ok(files)
    }

    pub async fn cli_config(&mut self, allow_cross_namespace: bool) -> Result<Option<Blob>, Problem> {
        let Some(secret) = cli_config_secret(self.key, self.spec) else { return Ok(None) };
        check_name(&secret.namespace, &format!("spec.cliConfigSecretRef.namespace is {:?}", secret.namespace))?;
        if secret.namespace != self.key.namespace && !allow_cross_namespace {
            let message = format!("cannot access Secret/{secret}, cross-namespace references have been disabled");
            return Err(Problem::stall("AccessDenied", message));
        }
        let from = Referenced { namespace: &secret.namespace, ..self.field("spec.cliConfigSecretRef", SETUP_FAILED) };
        let mut data = from.read(DataKind::Secret, &secret.name, false).await?.unwrap_or_default();
        let Some((_, content)) = data.pop_first().filter(|(key, _)| key.ends_with(".tfrc") && data.is_empty()) else {
            let message =
                format!("Secret {:?}, which spec.cliConfigSecretRef names, must have one key, *.tfrc", secret.name);
            return Err(Problem::retry(SETUP_FAILED, message));
        };
        // The rest of the file is paths and host names, which errors must be able to show.
        let config = text(&content);
        let tokens = config.lines().filter(|line| line.contains("token")).filter_map(|line| line.rsplit('"').nth(1));
        self.secrets.extend(tokens.map(str::to_owned));
        Ok(Some(content.into()))
    }

    async fn value_from(&mut self, name: &str, source: &EnvVarSource) -> Result<Option<String>, Problem> {
        let (kind, object, key, optional) = match (
            &source.secret_key_ref,
            &source.config_map_key_ref,
            &source.field_ref,
        ) {
            (Some(from), _, _) => (DataKind::Secret, &from.name, &from.key, from.optional),
            (_, Some(from), _) => (DataKind::ConfigMap, &from.name, &from.key, from.optional),
            (_, _, Some(field)) if field.field_path == "metadata.name" => return Ok(Some(self.key.name.clone())),
            (_, _, Some(field)) if field.field_path == "metadata.namespace" => {
                return Ok(Some(self.key.namespace.clone()));
            }
            _ => {
                return Err(invalid(format!(
                    "spec.vars: the valueFrom of {name:?} must be a secretKeyRef, a configMapKeyRef, or a fieldRef to \
                     metadata.name or metadata.namespace"
                )));
            }
        };
        let found =
            self.field("spec.vars", VARIABLES_FAILED).read_key(kind, object, key, optional == Some(true)).await?;
        found.map(|bytes| self.take(kind, &bytes)).transpose()
    }

    /// The values of `entries`, each a key and a new name, or of all keys if there are none.
    async fn pick(
        &mut self,
        from: Referenced<'_>,
        kind: DataKind,
        name: &str,
        mut entries: Vec<(&str, &str)>,
        optional: bool,
    ) -> Result<Vec<(String, String)>, Problem> {
        let Some(data) = from.read(kind, name, optional).await? else { return Ok(Vec::new()) };
        let all: Vec<_> =
            data.keys().filter(|key| !is_type_of_another(key, &data)).map(|key| (&**key, &**key)).collect();
        let mut picked = Vec::new();
        for (key, new_name) in if entries.is_empty() { all } else { std::mem::take(&mut entries) } {
            if let Some(bytes) = from.key_of(&data, kind, name, key, optional)? {
                picked.push((new_name.to_owned(), self.take(kind, &bytes)?));
            }
        }
        Ok(picked)
    }

    fn take(&mut self, kind: DataKind, bytes: &[u8]) -> Result<String, Problem> {
        self.size += bytes.len();
        if self.size > LARGEST_TOTAL {
            let message = format!("the spec takes over {} MiB from Secrets and ConfigMaps", LARGEST_TOTAL >> 20);
            return Err(Problem::retry(VARIABLES_FAILED, message));
        }
        self.secrets.extend((kind == DataKind::Secret).then(|| text(bytes)));
        Ok(text(bytes))
    }

    fn field(&self, field: &'a str, reason: &'a str) -> Referenced<'a> {
        Referenced { client: self.client, namespace: &self.key.namespace, field, reason }
    }
}

pub fn cli_config_secret(user: &ObjectKey, spec: &TerraformSpec) -> Option<ObjectKey> {
    let SecretReference { name, namespace } = spec.cli_config_secret_ref.clone()?;
    let namespace = namespace.filter(|name| !name.is_empty()).unwrap_or_else(|| user.namespace.clone());
    Some(ObjectKey::new(namespace, name.filter(|name| !name.is_empty())?))
}

/// An outputs Secret has `KEY__type` beside each value that is not a string.
fn is_type_of_another(key: &str, data: &Data) -> bool {
    key.strip_suffix(TYPE_ENDING).is_some_and(|typed| data.contains_key(typed))
}

fn is_file_inside(path: &Path) -> bool {
    path.file_name().is_some() && path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

fn split_entry(entry: &str) -> Result<(&str, &str), Problem> {
    let (key, variable) = entry.split_once(':').unwrap_or((entry, entry));
    if key.is_empty() || variable.is_empty() || variable.contains(':') {
        return Err(invalid(format!("spec.varsFrom: {entry:?} in varsKeys must be `key` or `key:variable`")));
    }
    Ok((key, variable))
}

fn invalid(message: String) -> Problem {
    Problem::stall("InvalidSpec", message)
}
