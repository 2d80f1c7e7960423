//! An AppProject's spec, and what it permits.

use std::collections::BTreeMap;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::{LOCAL_NAME, LOCAL_SERVER, glob, normalize_url};
use crate::argo::application::Destination;
use crate::argo::render::is_set;
use crate::argo::repository::Location;

const FURTHER_LIMITS: [&str; 5] = [
    "syncWindows",
    "signatureKeys",
    "sourceIntegrity",
    "destinationServiceAccounts",
    "permitOnlyProjectScopedClusters",
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rules {
    pub source_repos: Vec<String>,
    source_namespaces: Vec<String>,
    destinations: Vec<Destination>,
    namespace_resource_whitelist: Option<Vec<Kind>>,
    namespace_resource_blacklist: Vec<Kind>,
    cluster_resource_whitelist: Vec<Kind>,
    cluster_resource_blacklist: Vec<Kind>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Kind {
    group: String,
    kind: String,
    name: String,
}

impl Rules {
    pub fn permits_repository(&self, url: &str) -> bool {
        let hits = |pattern: &str, url: &str| {
            pattern == "*"
                || glob::compile(&normalize_url(pattern), true).is_some_and(|it| it.is_match(&normalize_url(url)))
        };
        // A login, a default port or a final slash leads to the same repository, so none gets past a veto.
        let plain = Location::parse(url).map_or_else(|_| url.to_owned(), |location| location.url());
        let mut vetoes = self.source_repos.iter().filter_map(|it| it.strip_prefix('!'));
        let is_vetoed = vetoes.any(|veto| hits(veto, url) || hits(veto, plain.trim_end_matches('/')));
        !is_vetoed && self.source_repos.iter().any(|it| it.starts_with('!') || hits(it, url))
    }

    pub fn permits_applications_in(&self, namespace: &str) -> bool {
        self.source_namespaces.iter().any(|pattern| {
            match pattern.strip_prefix('/').and_then(|it| it.strip_suffix('/')) {
                Some(expression) => Regex::new(expression).is_ok_and(|it| it.is_match(namespace)),
                None => glob::matches(pattern, namespace),
            }
        })
    }

    pub fn permits_destination(&self, namespace: &str) -> bool {
        let fits = |pattern: &str, text: &str| match pattern.strip_prefix('!') {
            Some(inverted) => !glob::matches(inverted, text),
            None => glob::matches(pattern, text),
        };
        let mut is_allowed = false;
        for entry in &self.destinations {
            let name_fits = fits(&entry.name, LOCAL_NAME);
            let server_fits = fits(&entry.server, LOCAL_SERVER);
            let namespace_fits = fits(&entry.namespace, namespace);
            if (server_fits || name_fits) && namespace_fits {
                is_allowed = true;
            } else if (entry.name.starts_with('!') && !name_fits)
                || (entry.server.starts_with('!') && !server_fits && namespace_fits)
                || (entry.namespace.starts_with('!') && !namespace_fits && server_fits)
            {
                return false;
            }
        }
        is_allowed
    }

    pub fn permits_kind(&self, group: &str, kind: &str, is_namespaced: bool, name: &str) -> bool {
        let lists = |list: &[Kind]| {
            list.iter().any(|entry| {
                glob::matches(&entry.group, group)
                    && glob::matches(&entry.kind, kind)
                    && (entry.name.is_empty() || glob::matches(&entry.name, name))
            })
        };
        if is_namespaced {
            self.namespace_resource_whitelist.as_deref().is_none_or(lists) && !lists(&self.namespace_resource_blacklist)
        } else {
            lists(&self.cluster_resource_whitelist) && !lists(&self.cluster_resource_blacklist)
        }
    }

    pub fn further_limits(&self) -> Vec<&'static str> {
        FURTHER_LIMITS.into_iter().filter(|field| self.others.get(*field).is_some_and(is_set)).collect()
    }
}
