//! A resource's address. It is written anew from its parts, so whatever was typed stays one address.

use std::fmt::{self, Write};
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

const LONGEST_ADDRESS: usize = 1000;

/// A name, any key, and then a dot or the end.
static STEP: LazyLock<Regex> = LazyLock::new(|| {
    let step = r#"^([\p{XID_Start}_][\p{XID_Continue}-]*)(?:\[(?:([0-9]+)|("(?:[^"\\]|\\.)*"))\])?(\.|$)"#;
    Regex::new(step).expect("the pattern is valid")
});

/// Of one instance of a managed resource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Address(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadAddress {
    #[error(r#"an address is like aws_instance.web, aws_instance.web[0] or 'module.app.aws_instance.web["a"]'"#)]
    Malformed,
    #[error("a data source is only read, so it can't be replaced or imported")]
    DataSource,
    #[error("that is a module: name one resource in it")]
    Module,
}

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let steps = address_steps(text).filter(|_| text.len() <= LONGEST_ADDRESS).ok_or(BadAddress::Malformed)?;
        let mut rest = &steps[..];
        while let [("module", None), _, inner @ ..] = rest {
            rest = inner;
        }
        match rest {
            [] => return Err(BadAddress::Module),
            [("data", None), _, ..] => return Err(BadAddress::DataSource),
            [(_, None), _] => {}
            _ => return Err(BadAddress::Malformed),
        }
        let written =
            steps.iter().map(|(name, key)| key.iter().fold((*name).to_owned(), |it, key| it + "[" + key + "]"));
        Ok(Self(written.collect::<Vec<_>>().join(".")))
    }
}

impl TryFrom<String> for Address {
    type Error = BadAddress;

    fn try_from(text: String) -> Result<Self, BadAddress> {
        text.parse()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Each name, with its key as HCL.
pub fn address_steps(mut text: &str) -> Option<Vec<(&str, Option<String>)>> {
    let mut steps = Vec::new();
    loop {
        let step = STEP.captures(text)?;
        let key = match (step.get(2), step.get(3)) {
            (Some(number), _) => Some(number.as_str().parse::<u32>().ok()?.to_string()),
            (_, Some(quoted)) => {
                let json = quoted.as_str().replace("$${", "${").replace("%%{", "%{");
                Some(hcl_string(&serde_json::from_str::<String>(&json).ok()?))
            }
            _ => None,
        };
        steps.push((step.get(1)?.as_str(), key));
        if step[4].is_empty() {
            return Some(steps);
        }
        text = &text[step[0].len()..];
    }
}

/// Quoted so that HCL reads it as this very text, and never as a template.
pub fn hcl_string(text: &str) -> String {
    let looks_like_template = text.contains("${") || text.contains("%{");
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            _ if character.is_control() || (looks_like_template && matches!(character, '$' | '%')) => {
                let _ = write!(quoted, "\\u{:04x}", u32::from(character));
            }
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_one_instance_of_a_managed_resource_has_an_address() {
        for text in ["a.b", "a.b-c[0]", "a.module", r#"module.m["x.y]"].module.n[1].é.b["a \"b\" $c"]"#] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
        assert_eq!(r#"a.b["$${x}"]"#.parse::<Address>(), r#"a.b["${x}"]"#.parse());
        assert_eq!("module.m.data.a.b".parse::<Address>(), Err(BadAddress::DataSource));
        assert_eq!("module.m[0]".parse::<Address>(), Err(BadAddress::Module));
        for text in ["", "a", "a.", "a.b.", "a.b.c", "a[0].b", "a.b[x]", "a.b[-1]", "-a.b", "a.b\n", "a.b -lock=false"]
        {
            assert_eq!(text.parse::<Address>(), Err(BadAddress::Malformed), "{text}");
        }
    }

    proptest! {
        #[test]
        fn any_text_stays_text_in_hcl_and_in_a_key(text in r#"[$%{}"\\\n\x08\x7fé a\]]{0,12}"#) {
            let quoted = hcl_string(&text);
            let read = hcl_edit::parser::parse_expr(&quoted).unwrap();
            prop_assert_eq!(read.as_str(), Some(text.as_str()));
            let address = format!("a.b[{quoted}]");
            prop_assert_eq!(address.parse::<Address>().unwrap().to_string(), address);
        }
    }
}
