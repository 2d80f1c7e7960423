//! What an Application may do: by what furrow supports, and by its AppProject.

pub mod glob;
mod rules;
#[cfg(test)]
mod tests;

use k8s_openapi::api::core::v1::Secret;
use kube::api::{DynamicObject, ListParams};
use kube::{Api, Client, ResourceExt};

use super::application::{self, Application, Complaint, Source};
use rules::Rules;

const LOCAL_SERVER: &str = "https://kubernetes.default.svc";
const LOCAL_NAME: &str = "in-cluster";

/// The Application's one Git source, if it deploys to this cluster.
pub fn check_supported(app: &Application) -> Result<&Source, Complaint> {
    let refuse = |message: &str| Err(Complaint::invalid_spec(message));
    let (server, name) = (app.spec.destination.server.trim_end_matches('/'), app.spec.destination.name.as_str());
    match (server, name) {
        (LOCAL_SERVER, "") | ("", LOCAL_NAME) => {}
        ("", "") => return refuse("Destination server missing from app spec"),
        (cluster, "") | ("", cluster) => {
            return refuse(&format!("cluster '{cluster}' has not been configured: furrow serves only {LOCAL_SERVER}"));
        }
        _ => {
            return refuse(&format!(
                "application destination can't have both name and server defined: {name} {server}"
            ));
        }
    }
    match &app.spec.source {
        _ if !app.spec.sources.is_empty() => refuse("spec.sources is not supported: give one spec.source"),
        _ if app.spec.source_hydrator.is_some() => refuse("spec.sourceHydrator is not supported: give spec.source"),
        Some(source) if !source.chart.is_empty() => refuse("Helm charts (spec.source.chart) are not supported"),
        Some(source) if source.repo_url.starts_with("oci://") => refuse("OCI sources are not supported: use Git"),
        Some(source) if !source.repo_url.is_empty() && !source.path.is_empty() => Ok(source),
        _ => refuse("spec.source.repoURL and either spec.source.path or spec.source.chart are required"),
    }
}

/// The form in which Argo CD compares repositories.
pub fn normalize_url(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let url = if url.contains('@') && !url.contains("://") { url.replacen(':', "/", 1) } else { url };
    let url = url.strip_suffix(".git").unwrap_or(&url);
    url.strip_prefix("ssh://").unwrap_or(url).to_owned()
}

#[derive(Clone, Debug)]
pub struct Project {
    name: String,
    rules: Rules,
}

impl Project {
    /// The Application's project, if that permits its namespace, source and destination.
    pub async fn load(client: &Client, argo_namespace: &str, app: &Application) -> Result<Self, Complaint> {
        let name = if app.spec.project.is_empty() { "default" } else { &app.spec.project };
        let unknown = |error: kube::Error| Complaint {
            kind: "UnknownError",
            message: format!("project {name} can't be read: {error}"),
        };
        let resource = application::resource("AppProject");
        let projects = Api::<DynamicObject>::namespaced_with(client.clone(), argo_namespace, &resource);
        // The name becomes part of a URL.
        let is_name = name.starts_with(|it: char| it.is_ascii_alphanumeric())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it));
        let found = if is_name { projects.get_opt(name).await.map_err(unknown)? } else { None };
        let found = found.ok_or_else(|| {
            Complaint::invalid_spec(format!("Application referencing project {name} which does not exist"))
        })?;
        let rules = serde_path_to_error::deserialize::<_, Option<Rules>>(&found.data["spec"])
            .map_err(|error| Complaint::invalid_spec(format!("project {name} can't be read: {error}")))?;
        let mut project = Self { name: name.to_owned(), rules: rules.unwrap_or_default() };

        let repositories = ListParams::default().labels("argocd.argoproj.io/secret-type=repository");
        let secrets = Api::<Secret>::namespaced(client.clone(), argo_namespace).list(&repositories).await;
        for data in secrets.map_err(unknown)?.into_iter().filter_map(|secret| secret.data) {
            let field = |key: &str| data.get(key).map(|value| String::from_utf8_lossy(&value.0).into_owned());
            if field("project").as_deref() == Some(name) {
                project.rules.source_repos.extend(field("url"));
            }
        }
        project.admit(argo_namespace, app).map_err(Complaint::invalid_spec)?;
        Ok(project)
    }

    fn admit(&self, argo_namespace: &str, app: &Application) -> Result<(), String> {
        let (project, home) = (&self.name, app.raw.namespace().unwrap_or_default());
        if home != argo_namespace && !self.rules.permits_applications_in(&home) {
            let app = app.raw.name_any();
            return Err(format!(
                "application '{app}' in namespace '{home}' is not permitted to use project '{project}'"
            ));
        }
        if let Some(source) = app.spec.source.as_ref().filter(|it| !self.permits_repository(&it.repo_url)) {
            let url = without_password(&source.repo_url);
            return Err(format!("application repo {url} is not permitted in project '{project}'"));
        }
        let namespace = &app.spec.destination.namespace;
        if !self.rules.permits_destination(namespace) {
            return Err(format!(
                "application destination server '{LOCAL_SERVER}' and namespace '{namespace}' do not match any of \
                 the allowed destinations in project '{project}'"
            ));
        }
        Ok(())
    }

    /// `namespace` is `None` for a cluster-scoped object.
    pub fn permits(&self, group: &str, kind: &str, namespace: Option<&str>, name: &str) -> Result<(), String> {
        if !self.rules.permits_kind(group, kind, namespace.is_some(), name) {
            return Err(format!("resource {group}:{kind} is not permitted in project {}", self.name));
        }
        match namespace.filter(|namespace| !self.rules.permits_destination(namespace)) {
            Some(namespace) => Err(format!("namespace {namespace} is not permitted in project '{}'", self.name)),
            None => Ok(()),
        }
    }

    pub fn permits_repository(&self, url: &str) -> bool {
        self.rules.permits_repository(url)
    }

    /// The fields that limit Applications in ways that furrow doesn't enforce.
    pub fn further_limits(&self) -> Vec<&'static str> {
        self.rules.further_limits()
    }
}

fn without_password(url: &str) -> String {
    match url::Url::parse(url) {
        Ok(mut parsed) if parsed.password().is_some() => {
            parsed.set_password(None).map(|()| parsed.into()).unwrap_or_default()
        }
        _ => url.to_owned(),
    }
}
