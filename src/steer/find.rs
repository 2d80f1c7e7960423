//! Reading objects.

use std::time::Duration;

use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, Client, ResourceExt};

use super::{Error, ErrorKind, Object, Result};
use crate::api::Terraform;
use crate::object_key::{ObjectKey, is_valid_name};
use crate::store::Store;
use crate::{api_error, text};

const PAGE: u32 = 500;
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// An API server may restart while a person waits.
const MOST_MISSED_LOOKS: usize = 60;
const LONGEST_LIST: usize = 100;

pub fn api(client: &Client, namespace: Option<&str>) -> Api<DynamicObject> {
    let resource = ApiResource::erase::<Terraform>(&());
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    }
}

pub async fn find(client: &Client, key: &ObjectKey) -> Result<Object> {
    find_raw(client, key).await.map(Object::from)
}

pub async fn find_raw(client: &Client, key: &ObjectKey) -> Result<DynamicObject> {
    match read(client, key).await? {
        Some(raw) => Ok(raw),
        None => Err(missing(client, key).await),
    }
}

pub async fn list(client: &Client, namespace: Option<&str>, selector: Option<&str>) -> Result<Vec<Object>> {
    Ok(list_raw(client, namespace, selector).await?.into_iter().map(Object::from).collect())
}

pub async fn list_raw(client: &Client, namespace: Option<&str>, selector: Option<&str>) -> Result<Vec<DynamicObject>> {
    namespace.map(check_namespace).transpose()?;
    let attempt = format!("list the Terraform objects in {}", namespace.unwrap_or("all namespaces"));
    let mut params = ListParams { label_selector: selector.map(str::to_owned), ..ListParams::default().limit(PAGE) };
    let (api, mut all) = (api(client, namespace), Vec::new());
    loop {
        let page = api.list(&params).await.map_err(|error| Error::api_of_kind(&attempt, &error))?;
        all.extend(page.items.into_iter().map(without_managed_fields));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            all.sort_by_cached_key(|raw| ObjectKey::of(&raw.metadata));
            return Ok(all);
        }
    }
}

/// Looks at `object` until `look` gives a value. It is shown `None` once the object is gone. Only `get` is needed.
pub async fn until<T>(
    client: &Client,
    object: &Object,
    mut look: impl AsyncFnMut(Option<&Object>) -> Option<T>,
) -> Result<T> {
    let mut missed = 0;
    loop {
        match read(client, &object.key()).await {
            Err(error) if error.kind == ErrorKind::Unreachable && missed < MOST_MISSED_LOOKS => missed += 1,
            found => {
                let now = found?.map(Object::from).filter(|now| now.metadata.uid == object.metadata.uid);
                if let Some(value) = look(now.as_ref()).await {
                    return Ok(value);
                }
                missed = 0;
            }
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

/// The end of a message that says that there is no `name`.
pub fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, known).map(|near| format!(". Did you mean {near}?")).unwrap_or_default()
}

/// The known name that `name` is most likely a slip for.
fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let measured = known.into_iter().map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known));
    let is_part = |known: &str| name.len() >= 3 && known.contains(&name);
    let near = measured.filter(|(distance, known)| *distance <= known.len().div_ceil(3) || is_part(known));
    near.min().map(|(_, known)| known)
}

async fn read(client: &Client, key: &ObjectKey) -> Result<Option<DynamicObject>> {
    check_namespace(&key.namespace)?;
    if !is_valid_name(&key.name) {
        return Ok(None);
    }
    let found = api_error::found(api(client, Some(&key.namespace)).get(&key.name).await);
    Ok(found.map_err(|error| Error::api(&format!("read {key}"), &error))?.map(without_managed_fields))
}

fn check_namespace(namespace: &str) -> Result<()> {
    let invalid = || Error::new(ErrorKind::NotFound, format!("Kubernetes allows no namespace {namespace:?}"));
    is_valid_name(namespace).then_some(()).ok_or_else(invalid)
}

fn without_managed_fields(mut raw: DynamicObject) -> DynamicObject {
    raw.metadata.managed_fields = None;
    raw
}

/// Says what the user may have meant, as far as their rights show it.
async fn missing(client: &Client, key @ ObjectKey { namespace, name }: &ObjectKey) -> Error {
    let neighbours = match api(client, Some(namespace)).list_metadata(&ListParams::default()).await {
        Ok(list) => list.iter().map(ResourceExt::name_any).collect(),
        Err(error) => match Error::api_of_kind("list", &error) {
            error if error.kind == ErrorKind::NotInstalled => return error,
            _ => Vec::new(),
        },
    };
    let elsewhere = namespaces_with(client, name).await;
    let hint = match (nearest(name, neighbours.iter().map(String::as_str)), elsewhere.as_slice()) {
        _ if has_left_state(client, key).await => {
            ". Its state is still kept: to reach that, make the object again with spec.suspend".into()
        }
        (_, [only]) => format!(". There is one in {only}: add -n {only}"),
        (Some(near), _) => format!(". Did you mean {near}?"),
        (None, []) if neighbours.is_empty() => String::new(),
        (None, []) => format!(", which has {}", text::list(&neighbours, LONGEST_LIST)),
        (None, several) => format!(". With -n, choose among {}", text::list(several, LONGEST_LIST)),
    };
    Error::new(ErrorKind::NotFound, format!("there is no Terraform object {name:?} in the namespace {namespace}{hint}"))
}

async fn has_left_state(client: &Client, key: &ObjectKey) -> bool {
    is_valid_name(&key.name)
        && Store::without_ledger(client, key).0.read_ledger().await.is_ok_and(|ledger| ledger.state.is_some())
}

async fn namespaces_with(client: &Client, name: &str) -> Vec<String> {
    if !is_valid_name(name) {
        return Vec::new();
    }
    let named = api(client, None).list_metadata(&ListParams::default().fields(&format!("metadata.name={name}"))).await;
    named.iter().flatten().filter_map(ResourceExt::namespace).collect()
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn offers_only_a_name_that_is_near() {
        let known = ["app", "network", "network-eu", "prod-database"];
        for (typed, meant) in
            [("apl", "app"), ("netwrok", "network"), ("NETWORK", "network"), ("data", "prod-database")]
        {
            assert_eq!(nearest(typed, known), Some(meant));
        }
        for typed in ["", "dns", "storage"] {
            assert_eq!(nearest(typed, known), None, "{typed}");
        }
    }
}
