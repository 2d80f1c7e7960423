//! Making and deleting freezes.

use jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;

use super::{Error, ErrorKind, FIELD_MANAGER, Result, command_line, username};
use crate::api_error;
use crate::freeze::{self, Frozen, Scope};
use crate::live::is_served;
use crate::text::{LONGEST_NAME, fit_name};

/// It takes the place of an earlier one that this made for the same scope, but never cuts another person's short.
pub async fn freeze(client: &Client, scope: &Scope, until: Option<Timestamp>, reason: Option<&str>) -> Result<Frozen> {
    let (name, terraform) = match scope {
        Scope::Object(key) => (fit_name(&format!("terraform-{}", key.name), LONGEST_NAME), Some(&key.name)),
        Scope::Namespace(_) => ("namespace".into(), None),
        Scope::Cluster => ("cluster".into(), None),
    };
    let (by, reason) = (username(client).await, reason.map(str::to_owned));
    let (frozen, kind) = (Frozen { scope: scope.clone(), name, until, by, reason }, scope.kind());
    let earlier = freeze::list(&scope.api(client)).await.unwrap_or_default();
    if let Some(theirs) = earlier.iter().find(|it| it.name == frozen.name && it.by != frozen.by)
        && until.is_some_and(|until| theirs.stops(scope, until))
    {
        let thaw = command_line(&scope.thaw_command());
        return Err(Error::new(ErrorKind::Refused, format!("{theirs}, and this would end that sooner: first {thaw}")));
    }
    let mut manifest =
        json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": frozen.name}, "spec": frozen});
    terraform.into_iter().for_each(|name| manifest["spec"]["terraform"] = json!(name));
    let params = PatchParams::apply(FIELD_MANAGER).force();
    match scope.api(client).patch(&frozen.name, &params, &Patch::Apply(manifest)).await {
        Ok(_) => Ok(frozen),
        Err(error) => Err(failure(client, scope, "freeze", &error).await),
    }
}

/// Those of exactly this scope, ended or not.
pub async fn freezes_of(client: &Client, scope: &Scope) -> Result<Vec<Frozen>> {
    match freeze::list(&scope.api(client)).await {
        Ok(all) => Ok(all.into_iter().filter(|frozen| frozen.scope == *scope).collect()),
        Err(error) => Err(failure(client, scope, "thaw", &error).await),
    }
}

pub async fn thaw(client: &Client, frozen: &Frozen) -> Result<()> {
    let deleted = api_error::found(frozen.scope.api(client).delete(&frozen.name, &DeleteParams::default()).await);
    deleted.map(drop).map_err(|error| Error::api(&format!("thaw {}", frozen.scope), &error))
}

/// Those in force that stop anything in `scope`, as far as the user's rights show them. The widest comes first.
pub async fn freezes_around(client: &Client, scope: &Scope) -> Vec<Frozen> {
    let near = match scope {
        Scope::Cluster => Api::all_with(client.clone(), &Scope::Namespace(String::new()).kind()),
        _ => scope.api(client),
    };
    let mut all = freeze::list(&Scope::Cluster.api(client)).await.unwrap_or_default();
    all.extend(freeze::list(&near).await.unwrap_or_default());
    all.retain(|it| it.stops(if scope.covers(&it.scope) { &it.scope } else { scope }, Timestamp::now()));
    all.sort_by(|a, b| b.scope.cmp(&a.scope));
    all
}

async fn failure(client: &Client, scope: &Scope, verb: &str, error: &kube::Error) -> Error {
    let kind = scope.kind();
    if is_served(client, &kind).await == Some(false) {
        let message = format!("this cluster has no CRD for {}: upgrade furrow, or choose another --context", kind.kind);
        return Error::new(ErrorKind::NotInstalled, message);
    }
    Error::api(&format!("{verb} {scope}"), error)
}
