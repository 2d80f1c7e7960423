//! The flags of the provider cache.

use std::collections::BTreeMap;

use clap::ArgAction;
use url::Url;

use crate::notify::Hosts;
use crate::size;

const PUBLIC_REGISTRIES: [&str; 2] = ["registry.opentofu.org", "registry.terraform.io"];
/// Where those two send downloads.
const DOWNLOAD_HOSTS: &str = "github.com,*.githubusercontent.com,releases.hashicorp.com";

#[derive(clap::Args)]
#[group(id = "providers")]
pub struct Args {
    /// Download each provider of the public registries once, for all runners
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, action = ArgAction::Set)]
    #[arg(default_value = "true", default_missing_value = "true")]
    provider_cache: bool,
    /// The most that the provider cache keeps in --data-dir
    #[arg(long, value_name = "SIZE", default_value = "2Gi", value_parser = size::parse)]
    pub(super) provider_cache_size: u64,
    /// Where a public registry is reached, if not at its own name. May be repeated
    #[arg(long, value_name = "HOST=URL", value_parser = parse_registry)]
    provider_registry: Vec<(String, Url)>,
    /// Where else a registry may send the provider cache, over HTTPS
    #[arg(long, value_name = "HOSTS", default_value = DOWNLOAD_HOSTS, value_parser = parse_hosts)]
    pub(super) provider_download_hosts: Hosts,
}

impl Args {
    /// The registries that are cached, each with an address that ends in a slash.
    pub fn registries(&self) -> BTreeMap<String, String> {
        let usual = PUBLIC_REGISTRIES.map(|host| (host.to_owned(), format!("https://{host}/")));
        let moved = self.provider_registry.iter().map(|(host, url)| (host.clone(), url.to_string()));
        usual.into_iter().chain(moved).filter(|_| self.provider_cache).collect()
    }
}

fn parse_registry(text: &str) -> Result<(String, Url), String> {
    let (host, url) = text.split_once('=').ok_or("write it as HOST=URL")?;
    if !PUBLIC_REGISTRIES.contains(&host) {
        return Err(format!("only {} are cached", PUBLIC_REGISTRIES.join(" and ")));
    }
    let url = crate::outbound::parse(&format!("{}/", url.trim_end_matches('/')))?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
        return Err("every runner is told the address, so it can't have a login, a query or a fragment".into());
    }
    Ok((host.to_owned(), url))
}

/// Unlike a Notifier's hosts, these are never judged by address, and an empty list must not allow all.
fn parse_hosts(list: &str) -> anyhow::Result<Hosts> {
    let hosts = Hosts::parse(list)?;
    let is_empty = list.split(',').all(|entry| entry.trim().is_empty());
    anyhow::ensure!(!is_empty && !hosts.lists_addresses(), "list names, *.domain or *, and no addresses");
    Ok(hosts)
}
