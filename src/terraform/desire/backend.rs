//! Where the spec says that the state is. Pure.

use crate::api::{BackendConfig, Cloud, TerraformSpec};
use crate::conditions::Problem;
use crate::digest;
use crate::object_key::{ObjectKey, is_valid_name};
use crate::protocol::DEFAULT_WORKSPACE;
use crate::store::{Backend, Place};
use crate::text::{LONGEST_LABEL, fit_name};

pub struct Choice {
    pub place: Place,
    /// For the inside of a `terraform` block: how the CLI itself reaches that place.
    pub block: Option<String>,
}

/// The first form that is set wins, as in tofu-controller.
pub fn choose(key: &ObjectKey, spec: &TerraformSpec) -> Result<Choice, Problem> {
    let workspace = non_empty(&spec.workspace).unwrap_or(DEFAULT_WORKSPACE).to_owned();
    let own = |block: Option<String>, identity: &str| {
        let is_plain = workspace.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if !is_plain || !workspace.contains(|c: char| c.is_ascii_alphanumeric()) {
            return Err(invalid("workspace", &workspace, "letters, digits, '-', '_' and '.'"));
        }
        let backend = Backend::Own { digest: digest::sha256(identity) };
        Ok(Choice { place: Place { workspace: workspace.clone(), backend }, block })
    };
    let default = BackendConfig {
        secret_suffix: Some(fit_name(&key.name, LONGEST_LABEL)),
        in_cluster_config: true,
        ..BackendConfig::default()
    };
    let config = spec.backend_config.as_ref().unwrap_or(&default);
    if let Some(cloud) = &spec.cloud {
        return own(Some(cloud_block(cloud)), &cloud_block(&Cloud { token: None, ..cloud.clone() }));
    }
    if config.disable {
        return own(None, "");
    }
    if let Some(text) = non_empty(&config.custom_configuration) {
        return own(Some(text.to_owned()), &text.split_whitespace().collect::<String>());
    }

    let block = kubernetes_block(&key.namespace, config);
    let env = spec.runner_pod_template.iter().flat_map(|template| &template.spec.env);
    let may_be_another_cluster = non_empty(&config.config_path).is_some()
        || (!config.in_cluster_config && env.into_iter().any(|variable| variable.name.starts_with("KUBE_")));
    if may_be_another_cluster || !spec.backend_configs_from.is_empty() {
        return own(Some(block.clone()), &block);
    }
    let suffix = config.secret_suffix.clone().unwrap_or_default();
    for (field, name) in [("backendConfig.secretSuffix", &suffix), ("workspace", &workspace)] {
        if !is_valid_name(name) || name.len() > LONGEST_LABEL {
            return Err(invalid(field, name, "1 to 63 small letters, digits, '-' and '.', as part of a Secret's name"));
        }
    }
    let backend = Backend::Cluster { suffix, labels: config.labels.clone() };
    Ok(Choice { place: Place { workspace, backend }, block: Some(block) })
}

fn kubernetes_block(namespace: &str, config: &BackendConfig) -> String {
    let labels = config.labels.iter().map(|(name, value)| format!("{} = {}\n", quote(name), quote(value)));
    let texts = [("secret_suffix", &config.secret_suffix), ("config_path", &config.config_path)].map(setting).concat();
    format!(
        "backend \"kubernetes\" {{\n{texts}namespace = {}\nin_cluster_config = {}\nlabels = {{\n{}}}\n}}",
        quote(namespace),
        config.in_cluster_config,
        labels.collect::<String>()
    )
}

fn cloud_block(cloud: &Cloud) -> String {
    let texts = [("hostname", &cloud.hostname), ("token", &cloud.token)].map(setting).concat();
    let mut workspaces = setting(("name", &cloud.workspaces.name));
    if !cloud.workspaces.tags.is_empty() {
        let tags: Vec<_> = cloud.workspaces.tags.iter().map(|tag| quote(tag)).collect();
        workspaces += &format!("tags = [{}]\n", tags.join(", "));
    }
    format!("cloud {{\norganization = {}\n{texts}workspaces {{\n{workspaces}}}\n}}", quote(&cloud.organization))
}

fn setting((name, value): (&str, &Option<String>)) -> String {
    non_empty(value).map(|value| format!("{name} = {}\n", quote(value))).unwrap_or_default()
}

/// An HCL string that holds exactly `text`.
fn quote(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | '$' | '%' | '\0'..='\x1f' => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn non_empty(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.trim().is_empty())
}

fn invalid(field: &str, value: &str, allowed: &str) -> Problem {
    Problem::stall("InvalidSpec", format!("spec.{field} is {value:?}, but must be {allowed}"))
}

#[cfg(test)]
mod tests {
    use hcl_edit::structure::Body;
    use serde_json::{Value, json};

    use super::*;

    fn choice(mut spec: Value) -> Result<Choice, Problem> {
        spec["interval"] = json!("1h");
        spec["sourceRef"] = json!({"kind": "GitRepository", "name": "code"});
        choose(&ObjectKey::new("team", "app"), &serde_json::from_value(spec).unwrap())
    }

    #[test]
    fn furrow_keeps_the_state_only_where_it_is_sure_that_the_cli_would_look_here() {
        let kube_env = json!({"spec": {"env": [{"name": "KUBE_HOST", "value": "elsewhere"}]}});
        let table = [
            (json!({}), false),
            (json!({"backendConfig": {"secretSuffix": "s"}}), false),
            (
                json!({"backendConfig": {"secretSuffix": "s", "inClusterConfig": true}, "runnerPodTemplate": kube_env}),
                false,
            ),
            (json!({"backendConfig": {"secretSuffix": "s"}, "runnerPodTemplate": kube_env}), true),
            (json!({"backendConfig": {"secretSuffix": "s", "configPath": "/kubeconfig"}}), true),
            (json!({"backendConfigsFrom": [{"kind": "Secret", "name": "s"}]}), true),
        ];
        for (spec, is_own) in table {
            assert_eq!(choice(spec.clone()).unwrap().place.is_own(), is_own, "{spec}");
        }
    }

    #[test]
    fn text_stays_text_in_a_block_and_a_new_token_is_no_move() {
        let text = "a\"\n}\nevil = ${file(\"x\")} %{ if } \\";
        let cloud = |token| json!({"cloud": {"organization": text, "token": token, "workspaces": {"tags": [text]}}});
        let body: Body = choice(cloud("one")).unwrap().block.unwrap().parse().unwrap();
        let organization = body.blocks().next().unwrap().body.get_attribute("organization").unwrap();
        assert_eq!(organization.value.as_str(), Some(text));
        assert_eq!(choice(cloud("one")).unwrap().place, choice(cloud("two")).unwrap().place);
    }

    #[test]
    fn a_name_that_cannot_be_stored_is_refused() {
        let own = json!({"disable": true});
        for spec in [
            json!({"workspace": "Prod"}),
            json!({"backendConfig": {"labels": {"a": "b"}}}),
            json!({"workspace": "../x", "backendConfig": own}),
            json!({"workspace": "..", "backendConfig": own}),
        ] {
            assert!(choice(spec.clone()).is_err_and(|problem| problem.stalled), "{spec}");
        }
    }
}
