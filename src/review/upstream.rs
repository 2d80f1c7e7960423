//! The ConfigMap of tofu-controller's branch planner, as a duty for each source that its objects use.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::Api;
use kube::core::Selector;
use kube::runtime::watcher;
use serde::Deserialize;
use url::Url;

use super::Context;
use super::duty::{self, Duty, LISTING_FAILED, Scope};
use super::forge::Site;
use super::rounds::Rounds;
use crate::api::{ForgeType, GitRepository, PullRequestPlanner, Terraform};
use crate::conditions::Problem;
use crate::live::Live;
use crate::object_key::{ObjectKey, check_name, is_valid_name};
use crate::{api_error, watch, yaml};

const DEFAULT_SECRET: &str = "branch-planner-token";
const PUBLIC_APIS: [&str; 2] = ["https://api.github.com/", "https://gitlab.com/api/v4"];

/// One source's share of the ConfigMap.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub source: ObjectKey,
    settings: Settings,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Settings {
    scopes: BTreeSet<Scope>,
    secret: ObjectKey,
    /// These two keys are furrow's own.
    forge: Option<String>,
    api_url: Option<String>,
}

#[derive(Default, Deserialize)]
struct Resource {
    namespace: Option<String>,
    name: Option<String>,
}

pub fn parse_name(text: &str) -> Result<String, &'static str> {
    let is_valid = text.is_empty() || text.splitn(2, '/').all(is_valid_name);
    is_valid.then(|| text.to_owned()).ok_or("write it as NAME or NAMESPACE/NAME")
}

pub fn config_map(context: &Context) -> Option<ObjectKey> {
    let given = context.args.polling_configmap.as_str();
    let (namespace, name) = given.split_once('/').unwrap_or((&context.terraform.options.namespace, given));
    (!name.is_empty()).then(|| ObjectKey::new(namespace, name))
}

pub fn interval(context: &Context) -> Duration {
    context.args.polling_interval.max(Duration::from_secs(1))
}

pub fn changes(context: &Context, key: &ObjectKey) -> impl Stream<Item = ()> + use<> {
    let fields = format!("metadata.namespace={},metadata.name={}", key.namespace, key.name);
    watch::changes::<ConfigMap>(&context.client, watcher::Config::default().fields(&fields)).map(drop)
}

/// Without the ConfigMap, the usual Secret alone turns the planner on for its namespace.
pub async fn entries(context: &Context, key: &ObjectKey) -> Result<BTreeSet<Entry>, Problem> {
    let (client, failed) = (&context.client, |error| api_error::problem(LISTING_FAILED, "read it", &error));
    let data =
        match Api::<ConfigMap>::namespaced(client.clone(), &key.namespace).get_opt(&key.name).await.map_err(failed)? {
            Some(found) => found.data.unwrap_or_default(),
            None => {
                match Api::<Secret>::namespaced(client.clone(), &key.namespace).get_metadata_opt(DEFAULT_SECRET).await {
                    Ok(Some(_)) => BTreeMap::new(),
                    other => return other.map(|_| BTreeSet::new()).map_err(failed),
                }
            }
        };
    let (settings, mut sources) = (Settings::read(&key.namespace, &data)?, BTreeSet::new());
    let note = |_: &Live<Terraform>, source: ObjectKey| _ = sources.insert(source);
    duty::each_object(context, &settings.scopes, &Selector::default(), note).await?;
    // A source that has a planner of its own would get two comments.
    let planners = api_error::found(Live::<PullRequestPlanner>::list(client, None).await);
    for planner in
        planners.map_err(|error| api_error::problem(LISTING_FAILED, "list planners", &error))?.unwrap_or_default()
    {
        let name = planner.raw_spec_field("sourceRef")["name"].as_str().unwrap_or_default();
        sources.remove(&ObjectKey::new(planner.key().namespace, name));
    }
    Ok(sources.into_iter().map(|source| Entry { source, settings: settings.clone() }).collect())
}

/// Makes a round, and says when the next is due. What goes wrong is an Event of the source.
pub async fn look(context: &Context, entry: &Entry, rounds: &mut Rounds) -> Duration {
    // Its objects' statuses say that it is missing.
    let Ok(source) = duty::read_source(context, &entry.source).await else { return interval(context) };
    let reference = source.reference();
    let _ = rounds.make(entry.duty(source, interval(context)), &reference).await;
    rounds.pause()
}

impl Entry {
    pub fn reads(&self, namespace: &str) -> bool {
        self.source.namespace == namespace || self.settings.scopes.iter().any(|scope| scope.namespace == namespace)
    }

    fn duty(&self, source: Live<GitRepository>, interval: Duration) -> Result<Duty, Problem> {
        let url = source.raw_spec_field("url").as_str().unwrap_or_default();
        Ok(Duty {
            key: ObjectKey::new(&self.source.namespace, format!("branch-planner.{}", self.source.name)),
            owner: source.reference(),
            site: self.settings.site(&self.source.namespace, url)?,
            scopes: self.settings.scopes.clone(),
            selector: Selector::default(),
            secret: self.settings.secret.clone(),
            allows_forks: false,
            edition: String::new(),
            source,
            interval,
        })
    }
}

impl Settings {
    fn read(home: &str, data: &BTreeMap<String, String>) -> Result<Self, Problem> {
        let given = |key: &str| data.get(key).map(|text| text.trim()).filter(|text| !text.is_empty());
        let name = |key: &str, name: &str| check_name(name, &format!("{key} has {name:?}")).map(str::to_owned);
        let resources =
            given("resources").and(data.get("resources")).map(|text| yaml::parse::<Vec<Resource>>(text)).transpose();
        let resources =
            resources.map_err(|error| invalid(format!("`resources` is no list of {{namespace, name}}: {error}")))?;
        let scope = |resource: Resource| {
            let [namespace, object] = [resource.namespace, resource.name].map(|it| it.filter(|text| !text.is_empty()));
            let object = object.map(|object| name("resources", &object)).transpose()?;
            Ok(Scope { namespace: name("resources", namespace.as_deref().unwrap_or(home))?, name: object })
        };
        Ok(Self {
            scopes: resources
                .unwrap_or_else(|| vec![Resource::default()])
                .into_iter()
                .map(scope)
                .collect::<Result<_, Problem>>()?,
            secret: ObjectKey::new(
                name("secretNamespace", given("secretNamespace").unwrap_or(home))?,
                name("secretName", given("secretName").unwrap_or(DEFAULT_SECRET))?,
            ),
            forge: given("forge").map(str::to_owned),
            api_url: given("apiURL").map(str::to_owned),
        })
    }

    /// The token is the operator's and `url` may be a tenant's, which must not be able to have it sent there.
    fn site(&self, namespace: &str, url: &str) -> Result<Site, Problem> {
        let host = Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_lowercase)).unwrap_or_default();
        let kinds = [("github", ForgeType::GitHub), ("gitlab", ForgeType::GitLab), ("gitea", ForgeType::Gitea)];
        let is_meant = |name: &str| self.forge.as_ref().map_or(host.contains(name), |forge| forge == name);
        let Some((_, kind)) = kinds.into_iter().find(|(name, _)| is_meant(name)) else {
            return Err(invalid(format!(
                "the branch planner's ConfigMap needs `forge` for {host}: github, gitlab or gitea"
            )));
        };
        let site = Site::new(kind, self.api_url.as_deref(), None, url)?;
        let api_host = site.api.host_str().unwrap_or_default();
        let refusal = match self.api_url {
            Some(_) if api_host == host || api_host == format!("api.{host}") => return Ok(site),
            Some(_) => format!("the branch planner's `apiURL` is not on {host}"),
            None if self.secret.namespace == namespace || PUBLIC_APIS.contains(&site.api.as_str()) => return Ok(site),
            None => format!(
                "the branch planner's token is another namespace's, and goes to {host} only if the ConfigMap's `apiURL` says so"
            ),
        };
        Err(Problem::stall("AccessDenied", refusal))
    }
}

fn invalid(message: String) -> Problem {
    Problem::stall("InvalidSpec", message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(data: &[(&str, &str)]) -> Result<Settings, Problem> {
        Settings::read("home", &data.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect())
    }

    #[test]
    fn what_is_left_out_is_in_its_own_namespace() {
        let scope =
            |namespace: &str, name: Option<&str>| Scope { namespace: namespace.into(), name: name.map(Into::into) };
        let plain = settings(&[]).unwrap();
        assert_eq!(
            (plain.scopes, plain.secret),
            ([scope("home", None)].into(), ObjectKey::new("home", DEFAULT_SECRET))
        );
        let listed = settings(&[("resources", "  - namespace: a\n  - name: b\n")]).unwrap();
        assert_eq!(listed.scopes, [scope("a", None), scope("home", Some("b"))].into());
        for (key, value) in [("resources", "a: b"), ("resources", "- name: a,b"), ("secretName", "../x")] {
            assert!(settings(&[(key, value)]).unwrap_err().message.contains(key));
        }
    }

    #[test]
    fn a_tenants_url_cannot_fetch_the_operators_token() {
        let site = |data: &[(&str, &str)], namespace, url| {
            settings(data).unwrap().site(namespace, url).map(|site| site.api.to_string()).map_err(|it| it.reason)
        };
        let (own, named) = ("https://gitlab.corp.test/a/b", [("apiURL", "https://gitlab.corp.test/api/v4")]);
        assert_eq!(site(&[], "tenant", "ssh://git@github.com/a/b").unwrap(), PUBLIC_APIS[0]);
        assert_eq!(site(&[], "tenant", "https://gitlab.com/a/b").unwrap(), PUBLIC_APIS[1]);
        assert_eq!([site(&[], "home", own).unwrap(), site(&named, "tenant", own).unwrap()], [named[0].1; 2]);
        for (data, url) in [(&[][..], own), (&[], "http://gitlab.com/a/b"), (&named, "https://gitlab.other.test/a/b")] {
            assert_eq!(site(data, "tenant", url).unwrap_err(), "AccessDenied");
        }
        assert_eq!(site(&[], "home", "https://git.test/a/b").unwrap_err(), "InvalidSpec");
    }
}
