//! What an Application may do: by what furrow supports, and by its AppProject.

pub mod glob;
mod rules;
#[cfg(test)]
mod tests;

use k8s_openapi::api::core::v1::Secret;
use kube::api::{DynamicObject, ListParams};
use kube::{Api, Client, ResourceExt};

use super::application::{self, Application, Complaint, Source};
use super::repository::Location;
use rules::Rules;

const LOCAL_SERVER: &str = "https://kubernetes.default.svc";
const LOCAL_NAME: &str = "in-cluster";

pub fn check_cluster(app: &Application) -> Result<(), Complaint> {
    let refuse = |message: &str| Err(Complaint::invalid_spec(message));
    let (server, name) = (app.spec.destination.server.trim_end_matches('/'), app.spec.destination.name.as_str());
    match (server, name) {
        (LOCAL_SERVER, "") | ("", LOCAL_NAME) => Ok(()),
        ("", "") => refuse("Destination server missing from app spec"),
        (cluster, "") | ("", cluster) => {
            refuse(&format!("cluster '{cluster}' has not been configured: furrow serves only {LOCAL_SERVER}"))
        }
        _ => refuse(&format!("application destination can't have both name and server defined: {name} {server}")),
    }
}

/// The Application's one Git source, if it deploys to this cluster.
pub fn check_supported(app: &Application) -> Result<&Source, Complaint> {
    let refuse = |message: &str| Err(Complaint::invalid_spec(message));
    check_cluster(app)?;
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
        let mut project = Self::of(client, argo_namespace, app).await?;
        // A repository Secret can only permit more, so most Applications need no look at them.
        if app.spec.source.as_ref().is_some_and(|source| !project.rules.permits_repository(&source.repo_url)) {
            project.add_own_repositories(client, argo_namespace).await?;
        }
        project.admit(app).map_err(Complaint::invalid_spec)?;
        Ok(project)
    }

    /// The Application's project, if Applications in its namespace may use that.
    pub async fn of(client: &Client, argo_namespace: &str, app: &Application) -> Result<Self, Complaint> {
        let name = if app.spec.project.is_empty() { "default" } else { &app.spec.project };
        let unknown = |error| unreadable(name, &error);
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
        let (rules, home) = (rules.unwrap_or_default(), app.raw.namespace().unwrap_or_default());
        if home != argo_namespace && !rules.permits_applications_in(&home) {
            let app = app.raw.name_any();
            let message = format!("application '{app}' in namespace '{home}' is not permitted to use project '{name}'");
            return Err(Complaint::unknown(message));
        }
        Ok(Self { name: name.to_owned(), rules })
    }

    async fn add_own_repositories(&mut self, client: &Client, argo_namespace: &str) -> Result<(), Complaint> {
        let repositories = ListParams::default().labels("argocd.argoproj.io/secret-type=repository");
        let secrets = Api::<Secret>::namespaced(client.clone(), argo_namespace).list(&repositories).await;
        let secrets = secrets.map_err(|error| unreadable(&self.name, &error))?;
        for data in secrets.into_iter().filter_map(|secret| secret.data) {
            let field = |key: &str| data.get(key).map(|value| String::from_utf8_lossy(&value.0).trim().to_owned());
            if field("project").as_ref() == Some(&self.name) {
                self.rules.source_repos.extend(field("url"));
            }
        }
        Ok(())
    }

    fn admit(&self, app: &Application) -> Result<(), String> {
        let project = &self.name;
        if let Some(source) = app.spec.source.as_ref().filter(|it| !self.rules.permits_repository(&it.repo_url)) {
            let url = without_login(&source.repo_url);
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

    /// The fields that limit Applications in ways that furrow doesn't enforce.
    pub fn further_limits(&self) -> Vec<&'static str> {
        self.rules.further_limits()
    }
}

fn unreadable(name: &str, error: &kube::Error) -> Complaint {
    Complaint::unknown(format!("project {name} can't be read: {error}"))
}

/// In an HTTP(S) URL the user alone may be a token.
fn without_login(url: &str) -> String {
    Location::parse(url)
        .map_or_else(|_| "(not a valid URL)".into(), |it| if it.login.is_some() { it.url() } else { url.into() })
}
