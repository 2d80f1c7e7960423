//! Conversions between template values, JSON and the arguments of functions.

use std::collections::BTreeMap;
use std::sync::Arc;

use gotmpl::Value;
use serde_json::Value as Json;

pub type Outcome = Result<Value, String>;
pub type Map = BTreeMap<Arc<str>, Value>;

#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a [Value]);

impl<'a> Args<'a> {
    pub fn at(self, place: usize) -> &'a Value {
        self.0.get(place).unwrap_or(&Value::Nil)
    }

    pub fn after(self, place: usize) -> &'a [Value] {
        self.0.get(place + 1..).unwrap_or_default()
    }

    pub fn text(self, place: usize) -> Result<&'a str, String> {
        self.at(place).as_str().ok_or_else(|| self.mismatch(place, "a string"))
    }

    pub fn list(self, place: usize) -> Result<&'a [Value], String> {
        match self.at(place) {
            Value::List(list) => Ok(list),
            _ => Err(self.mismatch(place, "a list")),
        }
    }

    pub fn map(self, place: usize) -> Result<&'a Map, String> {
        match self.at(place) {
            Value::Map(map) => Ok(map),
            _ => Err(self.mismatch(place, "a map")),
        }
    }

    pub fn int(self, place: usize) -> i64 {
        to_int(self.at(place))
    }

    pub fn count(self, place: usize) -> Result<usize, String> {
        usize::try_from(self.int(place)).map_err(|_| format!("argument {} is negative", place + 1))
    }

    fn mismatch(self, place: usize, wanted: &str) -> String {
        format!("argument {} must be {wanted}, not {}", place + 1, self.at(place).type_name())
    }
}

/// As in Sprig, what is not a number counts as zero.
pub fn to_int(value: &Value) -> i64 {
    let exact = value.as_int().or_else(|| value.as_str()?.parse().ok());
    exact.unwrap_or_else(|| to_float(value) as i64)
}

pub fn to_float(value: &Value) -> f64 {
    match value {
        Value::Bool(true) => 1.0,
        Value::String(text) => text.parse().unwrap_or_default(),
        other => other.as_float().unwrap_or_default(),
    }
}

pub fn string(text: impl Into<Arc<str>>) -> Value {
    Value::String(text.into())
}

pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
    Value::List(items.into_iter().collect())
}

pub fn map(entries: impl IntoIterator<Item = (Arc<str>, Value)>) -> Value {
    Value::Map(Arc::new(entries.into_iter().collect()))
}

pub fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(signed), _) => Value::Int(signed),
            (_, Some(unsigned)) => Value::Uint(unsigned),
            _ => Value::Float(number.as_f64().unwrap_or_default()),
        },
        Json::String(text) => string(text.as_str()),
        Json::Array(items) => list(items.iter().map(from_json)),
        Json::Object(entries) => map(entries.iter().map(|(key, item)| (key.as_str().into(), from_json(item)))),
    }
}

pub fn to_json(value: &Value) -> Json {
    match value {
        Value::Nil | Value::Function(_) => Json::Null,
        Value::Bool(truth) => (*truth).into(),
        Value::Int(number) => (*number).into(),
        Value::Uint(number) => (*number).into(),
        // Go writes a whole float without a fraction.
        Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => (*number as i64).into(),
        Value::Float(number) => (*number).into(),
        Value::String(text) => Json::String(text.to_string()),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(entries) => entries.iter().map(|(key, item)| (key.to_string(), to_json(item))).collect(),
    }
}
