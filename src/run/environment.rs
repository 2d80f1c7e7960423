//! Works out a runner's environment as the kubelet would.
//!
//! A pod still gets the references, not the values. The values show what is missing, when a runner
//! is out of date, which variables are inputs and what to mask.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::EnvVarSource;
use kube::Client;

use super::RUNNER_FAILED;
use crate::api::{DataKind, RunnerPodSpec};
use crate::conditions::Problem;
use crate::object_key::ObjectKey;
use crate::protocol::is_reserved_variable;
use crate::referenced::{Referenced, text};

/// Linux starts no process with more, and `$(A)$(A)` could otherwise double without end.
const LARGEST_ENVIRONMENT: usize = 2 << 20;

type Values = BTreeMap<String, String>;

#[derive(Clone, Default)]
pub struct Environment {
    pub values: Values,
    /// The values that came from Secrets.
    pub secrets: BTreeSet<String>,
    /// The variables that did.
    pub secret_variables: BTreeSet<String>,
    /// Variables whose value only a kubelet knows, such as the node's name.
    pub left_to_kubelet: BTreeSet<String>,
}

impl Environment {
    pub async fn resolve(
        client: &Client,
        key: &ObjectKey,
        defaults: &Values,
        spec: &RunnerPodSpec,
    ) -> Result<Self, Problem> {
        let referenced =
            Referenced { client, namespace: &key.namespace, field: "spec.runnerPodTemplate", reason: RUNNER_FAILED };
        let mut resolver = Resolver { referenced, found: Self { values: defaults.clone(), ..Self::default() } };
        for source in &spec.env_from {
            let (mut values, prefix) = (Values::new(), source.prefix.as_deref().unwrap_or_default());
            if let Some(from) = &source.config_map_ref {
                values.extend(resolver.values(DataKind::ConfigMap, &from.name, from.optional).await?);
            }
            if let Some(from) = &source.secret_ref {
                let secret = resolver.values(DataKind::Secret, &from.name, from.optional).await?;
                resolver.found.secrets.extend(secret.values().cloned());
                resolver.found.secret_variables.extend(secret.keys().map(|name| format!("{prefix}{name}")));
                values.extend(secret);
            }
            resolver.found.values.extend(values.into_iter().map(|(name, value)| (format!("{prefix}{name}"), value)));
            resolver.found.check_size()?;
        }
        for variable in &spec.env {
            let value = match &variable.value_from {
                Some(source) => resolver.value_from(&variable.name, source).await?,
                None => Some(expand(variable.value.as_deref().unwrap_or_default(), &resolver.found.values)?),
            };
            resolver.found.values.extend(value.map(|value| (variable.name.clone(), value)));
            resolver.found.check_size()?;
        }
        let found = resolver.found;
        if let Some(name) = found.values.keys().chain(&found.left_to_kubelet).find(|name| is_reserved_variable(name)) {
            let message = format!("spec.runnerPodTemplate sets {name}, which could send state past furrow: remove it");
            return Err(Problem::retry(RUNNER_FAILED, message));
        }
        Ok(found)
    }

    fn check_size(&self) -> Result<(), Problem> {
        let size = self.values.iter().map(|(name, value)| name.len() + value.len()).sum();
        check_size(usize::max(size, self.secrets.iter().map(String::len).sum()))
    }
}

fn check_size(size: usize) -> Result<(), Problem> {
    let message = || format!("the environment in spec.runnerPodTemplate is over {} MiB", LARGEST_ENVIRONMENT >> 20);
    (size <= LARGEST_ENVIRONMENT).then_some(()).ok_or_else(|| Problem::retry(RUNNER_FAILED, message()))
}

struct Resolver<'a> {
    referenced: Referenced<'a>,
    found: Environment,
}

impl Resolver<'_> {
    async fn value_from(&mut self, name: &str, source: &EnvVarSource) -> Result<Option<String>, Problem> {
        if let Some(from) = &source.secret_key_ref {
            let value = self.referenced.read_key(DataKind::Secret, &from.name, &from.key, from.optional == Some(true));
            let value = value.await?.as_deref().map(text);
            self.found.secrets.extend(value.clone());
            self.found.secret_variables.insert(name.to_owned());
            return Ok(value);
        }
        if let Some(from) = &source.config_map_key_ref {
            let value =
                self.referenced.read_key(DataKind::ConfigMap, &from.name, &from.key, from.optional == Some(true));
            return Ok(value.await?.as_deref().map(text));
        }
        if source.field_ref.as_ref().is_some_and(|field| field.field_path == "metadata.namespace") {
            return Ok(Some(self.referenced.namespace.to_owned()));
        }
        self.found.left_to_kubelet.insert(name.to_owned());
        Ok(None)
    }

    async fn values(&self, kind: DataKind, name: &str, optional: Option<bool>) -> Result<Values, Problem> {
        let data = self.referenced.read(kind, name, optional == Some(true)).await?.unwrap_or_default();
        Ok(data.into_iter().map(|(key, value)| (key, text(&value))).collect())
    }
}

/// Kubernetes' rule: `$(NAME)` is an earlier variable if there is one, and `$$` is `$`.
fn expand(mut text: &str, earlier: &Values) -> Result<String, Problem> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once('$') {
        expanded += before;
        let reference = after.strip_prefix('(').and_then(|inside| inside.split_once(')'));
        let (value, rest) = match reference.and_then(|(name, rest)| Some((earlier.get(name)?, rest))) {
            Some((value, rest)) => (value.as_str(), rest),
            None => ("$", after.strip_prefix('$').unwrap_or(after)),
        };
        expanded += value;
        check_size(expanded.len())?;
        text = rest;
    }
    Ok(expanded + text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_as_kubernetes_does() {
        let earlier = Values::from([("A".into(), "$(A)1".into())]);
        assert_eq!(expand("$(A) $$(A) $(B) $A $( $", &earlier).unwrap(), "$(A)1 $(A) $(B) $A $( $");
    }
}
