//! The variables that a rule sees.

use std::collections::HashMap;

use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString};
use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use serde_json::{Value, json};

use super::meter;

pub const OBJECT: &str = "object";
/// An expression that uses it is evaluated once for each of `changes`.
pub const RESOURCE: &str = "resource";
pub const VARIABLES: [&str; 4] = ["plan", "changes", RESOURCE, OBJECT];

pub struct Facts {
    plan: Box<dyn Val>,
    object: Box<dyn Val>,
    changes: CelList<'static>,
    /// Of `changes`.
    addresses: Vec<String>,
    /// About how many bytes the plan takes.
    pub weight: usize,
}

impl Facts {
    /// `None` if it is no plan. The parser's own message could quote it.
    pub fn read(plan_json: &[u8], object: &Value) -> Option<Self> {
        let mut plan: Value = serde_json::from_slice(plan_json).ok()?;
        plan.get("format_version")?;
        // The CLI leaves an empty list out.
        let all = plan.as_object_mut()?.entry("resource_changes").or_insert(json!([])).as_array()?;
        let changes = || all.iter().filter(|resource| is_change(resource));
        let addresses = changes().map(|it| it["address"].as_str().map(str::to_owned)).collect::<Option<_>>()?;
        let changes = CelList::from(changes().cloned().map(to_cel).collect::<Vec<_>>());
        let plan = to_cel(plan);
        Some(Self { weight: meter::weight(plan.as_ref()), plan, object: to_cel(object.clone()), changes, addresses })
    }

    pub fn whole(&self) -> Scope<'_> {
        Scope { facts: self, resource: None }
    }

    /// Each change, with its address.
    pub fn each(&self) -> impl Iterator<Item = (&str, Scope<'_>)> {
        let scopes = self.changes.iter().map(|resource| Scope { facts: self, resource: Some(resource.as_ref()) });
        self.addresses.iter().map(String::as_str).zip(scopes)
    }
}

fn is_change(resource: &Value) -> bool {
    let is_moved_or_imported = !resource["previous_address"].is_null() || !resource["change"]["importing"].is_null();
    resource["mode"] != "data" && (resource["change"]["actions"] != json!(["no-op"]) || is_moved_or_imported)
}

/// The library's own conversion makes whole numbers unsigned, and then `port + 1` is an error.
fn to_cel(value: Value) -> Box<dyn Val> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(truth) => Box::new(CelBool::from(truth)),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => Box::new(CelInt::from(whole)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text)),
        Value::Array(items) => Box::new(CelList::from(items.into_iter().map(to_cel).collect::<Vec<_>>())),
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(name, value)| (CelMapKey::from(name), to_cel(value)));
            Box::new(CelMap::from(fields.collect::<HashMap<_, _>>()))
        }
    }
}

/// Lends the variables to one evaluation.
pub struct Scope<'a> {
    pub facts: &'a Facts,
    resource: Option<&'a (dyn Val + 'static)>,
}

impl VariableResolver for Scope<'_> {
    fn resolve<'b>(&'b self, variable: &str) -> Option<CowVal<'b, 'b>> {
        Some(CowVal::Borrowed(match variable {
            "plan" => self.facts.plan.as_ref(),
            "changes" => &self.facts.changes,
            OBJECT => self.facts.object.as_ref(),
            RESOURCE => self.resource?,
            _ => return None,
        }))
    }
}
