//! The values in a state, for people. Nothing sensitive leaves this module.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::address::Address;
use super::document::{Document, get};
use crate::runner::Mask;

const HIDDEN: &str = "(sensitive value)";
/// Older CLIs didn't note in the state what a provider calls sensitive, so names that end so are taken for it.
const TELLING_NAMES: [&str; 17] = [
    "access_key",
    "api_key",
    "bcrypt_hash",
    "client_key",
    "config_raw",
    "connection_string",
    "passphrase",
    "password",
    "private_key",
    "private_key_openssh",
    "private_key_pem",
    "private_key_pem_pkcs8",
    "secret",
    "secret_data",
    "secret_key",
    "secret_string",
    "token",
];
/// Likewise, a resource with one of these in its type is there to hold a secret, under one of those plain names.
const TELLING_TYPES: [&str; 4] = ["password", "secret", "sensitive", "ssm_parameter"];
const PAYLOADS: [&str; 8] =
    ["binary_data", "content", "content_base64", "data", "data_json", "result", "secret_binary", "value"];

/// By resource or output, and then by the path of each plain value.
pub struct Values(BTreeMap<Owner, BTreeMap<Path, Leaf>>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    /// With the key of a deposed object.
    Instance(Address, Option<String>),
    Outputs,
}

type Path = Vec<Part>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Index(usize),
    Name(String),
}

struct Leaf {
    value: Value,
    is_sensitive: bool,
}

#[derive(Serialize)]
pub struct Shown {
    pub address: String,
    #[serde(serialize_with = "as_map")]
    pub attributes: Vec<(String, Value)>,
}

#[derive(Serialize)]
pub struct Difference {
    pub address: String,
    pub change: Change,
    /// Empty unless both versions have it.
    pub attributes: Vec<Changed>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Added,
    Removed,
    Changed,
}

#[derive(Serialize)]
pub struct Changed {
    pub path: String,
    pub before: Value,
    pub after: Value,
}

impl Values {
    pub fn of(document: &Document) -> anyhow::Result<Self> {
        let mut all = BTreeMap::new();
        for instance in &document.instances {
            let attributes =
                get::<Value>(&instance.fields, "attributes")?.or(get(&instance.fields, "attributes_flat")?);
            let mut leaves = BTreeMap::new();
            flatten(attributes.unwrap_or_default(), &mut Vec::new(), &mut leaves);
            for marked in get::<Vec<Value>>(&instance.fields, "sensitive_attributes")?.unwrap_or_default() {
                mark(&mut leaves, &marked);
            }
            let kind = instance.address.resource.as_ref().map_or("", |resource| &resource.kind);
            for name in PAYLOADS.into_iter().filter(|_| TELLING_TYPES.iter().any(|word| kind.contains(word))) {
                hide(&mut leaves, &vec![Part::Name(name.into())]);
            }
            all.insert(Owner::Instance(instance.address.clone(), get(&instance.fields, "deposed")?), leaves);
        }
        for (name, mut output) in
            get::<BTreeMap<String, BTreeMap<String, Value>>>(&document.fields, "outputs")?.unwrap_or_default()
        {
            let (leaves, path) = (all.entry(Owner::Outputs).or_default(), vec![Part::Name(name)]);
            flatten(output.remove("value").unwrap_or_default(), &mut path.clone(), leaves);
            if output.get("sensitive") == Some(&Value::Bool(true)) {
                hide(leaves, &path);
            }
        }
        Ok(Self(all))
    }

    /// Also hides `secrets`, and each sensitive string of `states` wherever else it shows.
    pub fn mask(states: &[&Self], mut secrets: Vec<String>) -> Mask {
        for leaf in
            states.iter().flat_map(|state| state.0.values()).flat_map(BTreeMap::values).filter(|it| it.is_sensitive)
        {
            let mut inner = BTreeMap::new();
            flatten(leaf.value.clone(), &mut Vec::new(), &mut inner);
            secrets.extend(inner.values().filter_map(|leaf| leaf.value.as_str()).map(str::to_owned));
        }
        Mask::new(&secrets)
    }

    /// With no `addresses`, all of it.
    pub fn show(&self, addresses: &[Address], mask: &Mask) -> Vec<Shown> {
        let is_wanted = |owner: &Owner| {
            addresses.is_empty()
                || matches!(owner, Owner::Instance(own, _) if addresses.iter().any(|it| it.contains(own)))
        };
        let shown = |(owner, leaves): (&Owner, &BTreeMap<Path, Leaf>)| Shown {
            address: owner.title(),
            attributes: leaves.iter().map(|(path, leaf)| (title(path, mask), leaf.shown(mask))).collect(),
        };
        self.0.iter().filter(|(owner, _)| is_wanted(owner)).map(shown).collect()
    }

    pub fn differences(&self, newer: &Self, mask: &Mask) -> Vec<Difference> {
        let (owners, none) = (self.0.keys().chain(newer.0.keys()).collect::<BTreeSet<_>>(), BTreeMap::new());
        let difference = |owner: &Owner| {
            let (change, attributes) = match (self.0.get(owner), newer.0.get(owner), owner) {
                (None, _, Owner::Instance(..)) => (Change::Added, Vec::new()),
                (_, None, Owner::Instance(..)) => (Change::Removed, Vec::new()),
                (old, new, _) => {
                    let attributes = changed(old.unwrap_or(&none), new.unwrap_or(&none), mask);
                    (!attributes.is_empty()).then_some((Change::Changed, attributes))?
                }
            };
            Some(Difference { address: owner.title(), change, attributes })
        };
        owners.into_iter().filter_map(difference).collect()
    }
}

/// What is sensitive in either version is hidden in both.
fn changed(old: &BTreeMap<Path, Leaf>, new: &BTreeMap<Path, Leaf>, mask: &Mask) -> Vec<Changed> {
    let paths: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let is_sensitive = |path: &Path| {
        (1..=path.len())
            .any(|length| [old, new].iter().any(|it| it.get(&path[..length]).is_some_and(|it| it.is_sensitive)))
    };
    let differs = |path: &&Path| old.get(*path).map(|it| &it.value) != new.get(*path).map(|it| &it.value);
    let describe = |path: &Path| {
        // Only a Secret's present value is known, and the other side is likely its earlier one.
        let is_masked = [old, new].iter().filter_map(|it| it.get(path)).any(|leaf| leaf.shown(mask) != leaf.value);
        let [before, after] = [old, new].map(|leaves| match leaves.get(path) {
            Some(_) if is_masked || is_sensitive(path) => HIDDEN.into(),
            leaf => leaf.map(|leaf| leaf.value.clone()).unwrap_or_default(),
        });
        Changed { path: title(path, mask), before, after }
    };
    paths.into_iter().filter(differs).map(describe).collect()
}

impl Leaf {
    fn shown(&self, mask: &Mask) -> Value {
        match &self.value {
            _ if self.is_sensitive => HIDDEN.into(),
            Value::String(text) => mask.apply(text).into(),
            Value::Number(number) if mask.apply(&number.to_string()) != number.to_string() => HIDDEN.into(),
            other => other.clone(),
        }
    }
}

impl Owner {
    fn title(&self) -> String {
        match self {
            Self::Instance(address, None) => address.to_string(),
            Self::Instance(address, Some(key)) => format!("{address} (deposed object {key})"),
            Self::Outputs => "outputs".into(),
        }
    }
}

/// As the CLI prints it.
pub fn text(value: &Value) -> String {
    if value == HIDDEN { HIDDEN.into() } else { value.to_string() }
}

/// Leaves out what is null or empty.
fn flatten(value: Value, path: &mut Path, leaves: &mut BTreeMap<Path, Leaf>) {
    let parts: Vec<_> = match value {
        Value::Null => return,
        // An attribute that can be of any type is stored with its type.
        Value::Object(mut fields)
            if path.len() == 1 && fields.keys().eq(["type", "value"]) && is_type(&fields["type"]) =>
        {
            return flatten(fields.remove("value").unwrap_or_default(), path, leaves);
        }
        Value::Object(fields) => fields.into_iter().map(|(name, value)| (Part::Name(name), value)).collect(),
        Value::Array(items) => items.into_iter().enumerate().map(|(index, item)| (Part::Index(index), item)).collect(),
        value => {
            let name = path
                .iter()
                .rev()
                .find_map(|part| if let Part::Name(name) = part { Some(name.to_lowercase()) } else { None });
            let is_telling = name.is_some_and(|name| TELLING_NAMES.iter().any(|telling| name.ends_with(telling)));
            let is_sensitive = is_telling && value.as_str().is_some_and(|text| !text.is_empty());
            leaves.insert(path.clone(), Leaf { value, is_sensitive });
            return;
        }
    };
    for (part, value) in parts {
        path.push(part);
        flatten(value, path, leaves);
        path.pop();
    }
}

fn is_type(value: &Value) -> bool {
    value.is_array() || ["string", "number", "bool"].iter().any(|name| value == name)
}

/// `marked` is a path as the state writes it. From a step that can't be followed, as into a set, all is hidden.
fn mark(leaves: &mut BTreeMap<Path, Leaf>, marked: &Value) {
    let mut path = Path::new();
    for step in marked.as_array().into_iter().flatten() {
        let is_list = leaves.range(path.clone()..).next().is_some_and(|(first, _)| {
            first.starts_with(&path) && matches!(first.get(path.len()), Some(Part::Index(_)))
        });
        path.push(match (step["value"].get("value").unwrap_or(&step["value"]), is_list) {
            _ if leaves.contains_key(&path) => break,
            (Value::String(name), false) => Part::Name(name.clone()),
            (index, true) if let Some(index) = index.as_u64() => Part::Index(index as usize),
            _ => break,
        });
    }
    hide(leaves, &path);
}

/// Makes one value of all under `path`, since keys can be as secret as values.
fn hide(leaves: &mut BTreeMap<Path, Leaf>, path: &Path) {
    let hidden = leaves.extract_if(path.clone().., |own, _| own.starts_with(path));
    let hidden: serde_json::Map<_, _> = hidden.map(|(own, leaf)| (plain_title(&own), leaf.value)).collect();
    leaves.extend((!hidden.is_empty()).then(|| (path.clone(), Leaf { value: hidden.into(), is_sensitive: true })));
}

fn title(path: &Path, mask: &Mask) -> String {
    let masked = |(depth, part): (usize, &Part)| match part {
        Part::Name(name) if depth > 0 => Part::Name(mask.apply(name)),
        other => other.clone(),
    };
    plain_title(&path.iter().enumerate().map(masked).collect())
}

fn plain_title(path: &Path) -> String {
    let part = |part: &Part| match part {
        Part::Name(name) if name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) => format!(".{name}"),
        Part::Name(name) => format!("[{}]", Value::from(name.as_str())),
        Part::Index(index) => format!("[{index}]"),
    };
    path.iter().map(part).collect::<String>().trim_start_matches('.').to_owned()
}

fn as_map<S: serde::Serializer>(pairs: &[(String, Value)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(path, value)| (path, value)))
}

#[cfg(test)]
mod tests;
