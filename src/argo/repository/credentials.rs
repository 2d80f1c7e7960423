//! Finds Argo CD's credentials for a repository, and puts them in Flux's keys.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

use super::Location;
use crate::api_error;
use crate::argo::application::Complaint;
use crate::argo::project::normalize_url;
use crate::source::Keyring;

/// Selects the Secrets.
pub const CREDENTIALS: &str = "argocd.argoproj.io/secret-type in (repository,repo-creds)";
const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";
const KNOWN_HOSTS: &str = "argocd-ssh-known-hosts-cm";
const CERTIFICATES: &str = "argocd-tls-certs-cm";
/// What Argo CD sends with a password that has no user.
const DEFAULT_USER: &str = "x-access-token";
const LOGINS: [&str; 5] = ["username", "password", "bearerToken", "sshPrivateKey", "githubAppPrivateKey"];
const UNSUPPORTED_LOGINS: [(&str, &str); 4] = [
    ("tlsClientCertData", "furrow can't present a client certificate"),
    ("tlsClientCertKey", "furrow can't present a client certificate"),
    ("gcpServiceAccountKey", "furrow can't log in to Google Cloud"),
    ("useAzureWorkloadIdentity", "furrow can't log in to Azure"),
];
const TERMS: &[(&str, &str)] = &[
    (
        "give spec.secretRef a `username` and `password`",
        "no repository or repo-creds Secret of Argo CD has a login for it",
    ),
    ("the Secret's `known_hosts`", "ConfigMap argocd-ssh-known-hosts-cm"),
    ("`known_hosts`", "argocd-ssh-known-hosts-cm"),
    ("the Secret's `ca.crt`", "ConfigMap argocd-tls-certs-cm"),
    ("has a `ca.crt`", "goes with an entry in ConfigMap argocd-tls-certs-cm"),
    ("is encrypted, its passphrase goes in `password`", "is encrypted, give one that isn't"),
    ("`identity`", "`sshPrivateKey`"),
    ("an `address`", "a `proxy`"),
    ("`githubAppBaseURL`", "`githubAppEnterpriseBaseUrl`"),
    ("of spec.proxySecretRef", "in the Secret's `proxy`"),
    ("spec.url", "repoURL"),
    (" (spec.timeout)", ""),
];

/// One of Argo CD's Secrets.
#[derive(Default)]
struct Entry {
    name: String,
    /// It is for all URLs that begin with its own.
    is_template: bool,
    data: BTreeMap<String, String>,
}

/// Reads them anew each time, so that a rotation needs no restart.
pub async fn keyring(
    client: &Client,
    argo_namespace: &str,
    project: &str,
    location: &Location,
) -> Result<Keyring, Complaint> {
    let unreadable = |error: kube::Error| {
        Complaint::comparison(format!("can't read Argo CD's credentials: {}", api_error::describe(&error)))
    };
    let labelled = ListParams::default().labels(CREDENTIALS);
    let secrets =
        Api::<Secret>::namespaced(client.clone(), argo_namespace).list(&labelled).await.map_err(unreadable)?;
    let entries: Vec<_> = secrets.into_iter().map(Entry::of).collect();
    let (map, key) = match location.scheme() {
        "ssh" => (KNOWN_HOSTS, "ssh_known_hosts"),
        _ => (CERTIFICATES, location.host()),
    };
    let map = Api::<ConfigMap>::namespaced(client.clone(), argo_namespace).get_opt(map).await.map_err(unreadable)?;
    let trust = map.and_then(|map| map.data?.remove(key)).filter(|text| !text.trim().is_empty());
    assemble(&entries, project, location, trust).map_err(Complaint::comparison)
}

/// `trust` is the known hosts or the certificates, as the URL needs.
fn assemble(entries: &[Entry], project: &str, location: &Location, trust: Option<String>) -> Result<Keyring, String> {
    let project = if project.is_empty() { "default" } else { project };
    let none = Entry::default();
    let own = repository(entries, project, location).unwrap_or(&none);
    let login = if own.has_login() { own } else { template(entries, location).unwrap_or(own) };
    if own.get("insecure").is_some() {
        return Err(own.fault(&format!(
            "has `insecure`, but furrow always checks the server: put it in {KNOWN_HOSTS} or {CERTIFICATES}"
        )));
    }
    if let Some((key, why)) = UNSUPPORTED_LOGINS.iter().find(|(key, _)| login.get(key).is_some()) {
        return Err(login.fault(&format!("has `{key}`, but {why}: use a token or SSH")));
    }
    let keys = match location.scheme() {
        "ssh" => for_ssh(login, location, trust)?,
        scheme => [for_http(login, location), vec![("ca.crt", trust.filter(|_| scheme == "https"))]].concat(),
    };
    let proxied = if own.get("proxy").is_some() { own } else { login };
    let proxy =
        proxied.get("proxy").filter(|_| !is_exempt(location.host(), proxied.get("noProxy").unwrap_or_default()));
    if proxy.is_some() && location.scheme() != "https" {
        return Err(proxied.fault("has a `proxy`, but furrow can use one only for https:// URLs"));
    }
    Ok(Keyring {
        name: login.name.clone(),
        keys: keys.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect(),
        proxy: proxy.map(|address| ("address".to_owned(), address.to_owned())).into_iter().collect(),
        terms: TERMS,
    })
}

fn repository<'a>(entries: &'a [Entry], project: &str, location: &Location) -> Option<&'a Entry> {
    let same = || entries.iter().filter(|it| !it.is_template && it.url().as_ref() == Some(&location.normalized));
    same().find(|it| it.get("project") == Some(project)).or_else(|| same().find(|it| it.get("project").is_none()))
}

/// Argo CD takes any prefix, so that what is meant for `example.com` also goes to `example.com.test`.
fn template<'a>(entries: &'a [Entry], location: &Location) -> Option<&'a Entry> {
    let covers = |prefix: &str| {
        let rest = location.normalized.strip_prefix(prefix);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || prefix.ends_with('/'))
    };
    let templates = entries.iter().filter(|it| it.is_template).filter_map(|it| Some((it.url()?, it)));
    templates.filter(|(prefix, _)| covers(prefix)).rev().max_by_key(|(prefix, _)| prefix.len()).map(|(_, it)| it)
}

type Keys = Vec<(&'static str, Option<String>)>;

fn for_ssh(login: &Entry, location: &Location, known_hosts: Option<String>) -> Result<Keys, String> {
    let url = location.url();
    let key = login.owned("sshPrivateKey");
    let key =
        key.ok_or_else(|| format!("no repository or repo-creds Secret of Argo CD has an `sshPrivateKey` for '{url}'"))?;
    let hosts = known_hosts
        .ok_or_else(|| format!("'{url}' needs its host's key in `ssh_known_hosts` of ConfigMap {KNOWN_HOSTS}"))?;
    Ok(vec![("identity", Some(key)), ("known_hosts", Some(hosts))])
}

fn for_http(login: &Entry, location: &Location) -> Keys {
    let basic = |user: &str, password: &str| vec![("username", Some(user.into())), ("password", Some(password.into()))];
    if let Some(token) = login.owned("bearerToken") {
        vec![("bearerToken", Some(token))]
    } else if let Some(password) = login.get("password") {
        let in_url = location.login.as_ref().map(|(user, _)| user.as_str());
        basic(login.get("username").or(in_url).unwrap_or(DEFAULT_USER), password)
    } else if let Some(key) = login.owned("githubAppPrivateKey") {
        let installation = login.owned("githubAppInstallationID").filter(|id| id != "0");
        vec![
            ("githubAppPrivateKey", Some(key)),
            ("githubAppID", login.owned("githubAppID")),
            ("githubAppBaseURL", login.owned("githubAppEnterpriseBaseUrl")),
            ("githubAppInstallationOwner", installation.is_none().then(|| location.owner().to_owned())),
            ("githubAppInstallationID", installation),
        ]
    } else {
        location.login.as_ref().map(|(user, password)| basic(user, password)).unwrap_or_default()
    }
}

fn is_exempt(host: &str, no_proxy: &str) -> bool {
    no_proxy
        .to_lowercase()
        .split(',')
        .map(str::trim)
        .any(|name| name == "*" || name == host || host.ends_with(&format!(".{}", name.trim_start_matches(['*', '.']))))
}

impl Entry {
    fn of(secret: Secret) -> Self {
        let text =
            |(key, value): (String, k8s_openapi::ByteString)| (key, String::from_utf8_lossy(&value.0).into_owned());
        Self {
            name: secret.name_any(),
            is_template: secret.labels().get(SECRET_TYPE).is_some_and(|kind| kind == "repo-creds"),
            data: secret.data.into_iter().flatten().map(text).collect(),
        }
    }

    /// An empty value counts as none, and so does a switch that is off.
    fn get(&self, key: &str) -> Option<&str> {
        let value = self.data.get(key)?.trim_end_matches(['\r', '\n']);
        let is_switch = ["insecure", "useAzureWorkloadIdentity"].contains(&key);
        let is_off = is_switch && ["false", "f", "0"].contains(&&*value.trim().to_lowercase());
        (!value.is_empty() && !is_off).then_some(value)
    }

    fn owned(&self, key: &str) -> Option<String> {
        self.get(key).map(str::to_owned)
    }

    /// `None` if it is not for Git.
    fn url(&self) -> Option<String> {
        self.get("url")
            .filter(|_| self.get("type").is_none_or(|kind| kind == "git"))
            .map(normalize_url)
            .filter(|url| !url.is_empty())
    }

    fn has_login(&self) -> bool {
        LOGINS.into_iter().chain(UNSUPPORTED_LOGINS.map(|(key, _)| key)).any(|key| self.get(key).is_some())
    }

    fn fault(&self, fault: &str) -> String {
        format!("Argo CD's Secret {:?} {fault}", self.name)
    }
}

#[cfg(test)]
mod tests;
