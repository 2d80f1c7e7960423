//! The address of a module, a resource or one of their instances, such as `module.net["eu"].aws_vpc.main[0]`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::protocol::{address_steps, hcl_string};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub modules: Vec<Step>,
    /// `None` for a module.
    pub resource: Option<Resource>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    pub is_data: bool,
    pub kind: String,
    pub step: Step,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub name: String,
    pub key: Option<Key>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Key {
    Number(u64),
    Text(String),
}

impl Address {
    pub fn is_data(&self) -> bool {
        self.resource.as_ref().is_some_and(|resource| resource.is_data)
    }

    /// Without a key at its end, it takes in every instance.
    pub fn contains(&self, instance: &Self) -> bool {
        let covers = |own: &Step, other: &Step| own.name == other.name && (own.key.is_none() || own.key == other.key);
        match (&self.resource, &instance.resource, self.modules.split_last()) {
            (Some(own), Some(other), _) => {
                self.modules == instance.modules
                    && (own.is_data, &own.kind) == (other.is_data, &other.kind)
                    && covers(&own.step, &other.step)
            }
            (None, _, Some((last, outer))) => {
                instance.modules.starts_with(outer)
                    && instance.modules.get(outer.len()).is_some_and(|it| covers(last, it))
            }
            _ => false,
        }
    }

    /// Where `self`, an instance that `from` contains, comes to be.
    pub fn moved(&self, from: &Self, to: &Self) -> Result<Self, String> {
        let step = |from: &Step, to: &Step, own: &Step| match (&from.key, &to.key, &own.key) {
            (None, Some(_), Some(_)) => Err(format!("{} has instances with keys: name one, such as {self}", from.name)),
            (None, None, key) => Ok(Step { name: to.name.clone(), key: key.clone() }),
            _ => Ok(to.clone()),
        };
        let depth = from.modules.len();
        match (&from.resource, &to.resource, &self.resource, from.modules.last().zip(to.modules.split_last())) {
            (Some(from), Some(target), Some(own), _)
                if (from.is_data, &from.kind) == (target.is_data, &target.kind) =>
            {
                let resource = Resource { step: step(&from.step, &target.step, &own.step)?, ..target.clone() };
                Ok(Self { modules: to.modules.clone(), resource: Some(resource) })
            }
            (None, None, _, Some((from, (target, outer)))) => {
                let modules =
                    [outer, &[step(from, target, &self.modules[depth - 1])?], &self.modules[depth..]].concat();
                Ok(Self { modules, resource: self.resource.clone() })
            }
            _ => Err(format!("{from} can't become {to}: both must be modules, or resources of one type")),
        }
    }

    /// The resource that an instance is of.
    pub fn whole_resource(&self) -> Self {
        let mut whole = self.clone();
        whole.resource.iter_mut().for_each(|resource| resource.step.key = None);
        whole
    }

    /// With no key at all, as the code and `dependencies` name it.
    pub fn in_code(&self) -> Self {
        let mut bare = self.whole_resource();
        bare.modules.iter_mut().for_each(|module| module.key = None);
        bare
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const HINT: &str =
            r#"write an address as module.NAME.TYPE.NAME["KEY"], and keep the shell from eating its quotes"#;
        let steps = steps(text.trim()).ok_or(HINT)?;
        let is_word = |step: &Step, word| step.name == word && step.key.is_none();
        let (mut modules, mut rest) = (Vec::new(), steps.as_slice());
        while let [word, module, after @ ..] = rest
            && is_word(word, "module")
        {
            modules.push(module.clone());
            rest = after;
        }
        let is_data = rest.first().is_some_and(|word| is_word(word, "data"));
        match &rest[usize::from(is_data)..] {
            [] if !is_data => Ok(Self { modules, resource: None }),
            [Step { name, key: None }, step] => {
                Ok(Self { modules, resource: Some(Resource { is_data, kind: name.clone(), step: step.clone() }) })
            }
            _ => Err(HINT),
        }
    }
}

fn steps(text: &str) -> Option<Vec<Step>> {
    let step = |(name, key): (&str, Option<String>)| {
        Some(Step { name: name.to_owned(), key: key.map(|key| serde_json::from_str(&key)).transpose().ok()? })
    };
    address_steps(text)?.into_iter().map(step).collect()
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let resource =
            self.resource.iter().map(|it| format!("{}{}.{}", if it.is_data { "data." } else { "" }, it.kind, it.step));
        let parts: Vec<_> = self.modules.iter().map(|module| format!("module.{module}")).chain(resource).collect();
        f.write_str(&parts.join("."))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.key {
            None => f.write_str(&self.name),
            Some(Key::Number(number)) => write!(f, "{}[{number}]", self.name),
            Some(Key::Text(text)) => write!(f, "{}[{}]", self.name, hcl_string(text)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> Address {
        text.parse().unwrap()
    }

    #[test]
    fn an_address_reads_back_as_it_was_written() {
        for text in ["a.b", "data.a.b[10]", "module.m", r#"module.m["x.y]\" $z"].module.é[0].a.b-c["\u001b"]"#] {
            assert_eq!(address(text).to_string(), text);
        }
        for text in
            ["", "a", "data", "data.a", "module", "a.b.c", "a[0].b", "a.b[x]", "a.b[-1]", "a.b[0", "a..b", "a.b c"]
        {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }

    #[test]
    fn it_contains_whole_names_only() {
        let instance = address("module.m[1].module.n.t.r[0]");
        for text in ["module.m", "module.m[1]", "module.m[1].module.n", "module.m[1].module.n.t.r"] {
            assert!(address(text).contains(&instance), "{text}");
        }
        for text in ["t.r", "module.mm", "module.m[0]", "module.m.module.n", "module.m[1].module.n.t.r[\"0\"]"] {
            assert!(!address(text).contains(&instance), "{text}");
        }
    }

    #[test]
    fn a_move_keeps_what_it_does_not_name() {
        for (instance, from, to, moved) in [
            ("t.a[1]", "t.a", "module.m.t.b", Some("module.m.t.b[1]")),
            ("t.a", "t.a", "t.a[0]", Some("t.a[0]")),
            ("t.a[0]", "t.a[0]", "t.a", Some("t.a")),
            ("module.m[2].module.n.t.a", "module.m", "module.x.module.y", Some("module.x.module.y[2].module.n.t.a")),
            ("module.m.t.a", "module.m", "module.m[\"k\"]", Some("module.m[\"k\"].t.a")),
            ("t.a[1]", "t.a", "t.b[0]", None),
            ("t.a", "t.a", "other.a", None),
            ("t.a", "t.a", "data.t.a", None),
            ("t.a", "t.a", "module.m", None),
        ] {
            assert_eq!(
                address(instance).moved(&address(from), &address(to)).ok(),
                moved.map(address),
                "{from} to {to}"
            );
        }
    }
}
