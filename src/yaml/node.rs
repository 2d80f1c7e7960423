//! Builds JSON from one document's nodes, within a budget of memory.

use std::cell::Cell;
use std::fmt;

use base64::Engine;
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, IgnoredAny, MapAccess, SeqAccess, VariantAccess, Visitor,
};
use serde_json::{Map, Value};

use super::scalar::{self, Style};

/// Roughly what they take in memory, in bytes.
const NODE_COST: usize = 32;
const MAPPING_COST: usize = 512;

pub const TOO_LARGE: &str = "the YAML is too large once its aliases are expanded";

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Root,
    AfterCustomTag,
    Other,
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub document: &'a str,
    pub budget: &'a Cell<usize>,
    /// Why reading stopped, kept apart because serde_yaml adds the keys above it to a message.
    pub refusal: &'a Cell<Option<&'static str>>,
    pub place: Place,
}

impl Node<'_> {
    fn refuse<E: Error>(self, reason: &'static str) -> E {
        self.refusal.set(Some(reason));
        E::custom(reason)
    }

    fn spend<E: Error>(self, bytes: usize) -> Result<(), E> {
        self.budget.set(self.budget.get().checked_sub(bytes).ok_or_else(|| self.refuse(TOO_LARGE))?);
        Ok(())
    }

    fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }

    /// kubectl keeps a key's last value. For these keys that loses objects, which would then be pruned.
    fn why_not_twice(self, key: &str) -> Option<&'static str> {
        match (key, self.place) {
            ("metadata", _) => Some("the mapping that starts here has metadata twice: is a --- missing?"),
            ("resources", Place::Root) => Some("the document has resources twice: make them one list"),
            ("items", Place::Root) => Some("the document has items twice: is a --- missing?"),
            _ => None,
        }
    }

    /// As in kubectl, merged keys replace those above the `<<`, and the first of a list wins.
    fn merge<E: Error>(self, fields: &mut Map<String, Value>, merged: Value) -> Result<(), E> {
        let sources = match merged {
            Value::Array(sources) => sources,
            source => vec![source],
        };
        for source in sources.into_iter().rev() {
            let Value::Object(source) = source else {
                return Err(self.refuse("<< takes a mapping or a list of mappings"));
            };
            fields.extend(source);
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(NODE_COST)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("YAML")
    }

    fn visit_none<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i128<E: Error>(self, value: i128) -> Result<Value, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u128<E: Error>(self, value: u128) -> Result<Value, E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Value, E> {
        scalar::float(value).ok_or_else(|| self.refuse("a number must be finite"))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        self.spend(text.len())?;
        Ok(text.into())
    }

    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<Value, E> {
        self.spend(text.len())?;
        match scalar::style(self.document, text) {
            Style::Plain if self.place == Place::AfterCustomTag => Ok(text.into()),
            Style::Plain => Ok(scalar::resolve(text).unwrap_or_else(|| text.into())),
            Style::Text => Ok(text.into()),
            Style::Binary => match base64::engine::general_purpose::STANDARD.decode(text) {
                Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into()),
                Err(_) => Err(self.refuse("a !!binary value must be base64")),
            },
        }
    }

    /// kubectl drops a custom tag, and takes a scalar after one for text.
    fn visit_enum<A: EnumAccess<'de>>(self, access: A) -> Result<Value, A::Error> {
        let (IgnoredAny, content) = access.variant()?;
        match content.newtype_variant_seed(self.at(Place::AfterCustomTag))? {
            // serde_yaml doesn't tell how these were spelt.
            Value::Null | Value::Bool(_) | Value::Number(_) => {
                Err(self.refuse("quote a value that starts with !, or what follows a custom tag"))
            }
            value => Ok(value),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self.at(Place::Other))? {
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        self.spend(MAPPING_COST)?;
        let (mut fields, mut once) = (Map::new(), Vec::new());
        while let Some(key) = access.next_key_seed(self.at(Place::Other))? {
            let key = match key {
                Value::String(key) => key,
                Value::Bool(_) | Value::Number(_) => key.to_string(),
                _ => return Err(self.refuse("a key must be a string, a number or a boolean")),
            };
            if let Some(reason) = self.why_not_twice(&key) {
                if once.contains(&reason) {
                    return Err(self.refuse(reason));
                }
                once.push(reason);
            }
            let value = access.next_value_seed(self.at(Place::Other))?;
            if key == "<<" && !value.is_string() {
                self.merge(&mut fields, value)?;
            } else {
                fields.insert(key, value);
            }
        }
        Ok(fields.into())
    }
}
