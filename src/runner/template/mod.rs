//! Go templates over JSON, with the common Sprig functions. Errors don't quote the data.

mod collections;
mod encoding;
mod logic;
mod numbers;
mod strings;
#[cfg(test)]
mod tests;
mod value;

use std::fmt;
use std::sync::{Arc, LazyLock};

use gotmpl::{FuncMap, MissingKey, Template, TemplateError, Value, ValueFunc};
use regex::Regex;
use serde_json::Value as Json;

use self::value::{Args, Outcome};
use crate::protocol::LARGEST_FILE;

/// A name, the fewest arguments it takes, and its body.
type Function = (&'static str, usize, fn(Args<'_>) -> Outcome);

static FUNCTIONS: LazyLock<FuncMap> = LazyLock::new(|| {
    let tables =
        [collections::FUNCTIONS, encoding::FUNCTIONS, logic::FUNCTIONS, numbers::FUNCTIONS, strings::FUNCTIONS];
    tables.into_iter().flatten().map(|function| (function.0.to_owned(), adapt(*function))).collect()
});

static LONE_REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\$\{\{(?:-\s)?\s*(\.[\w.]*|index\s+\.[\w.]*(?:\s+(?:"[^"]*"|\d+))+)\s*(?:\s-)?\}\}$"#)
        .expect("the pattern is valid")
});

/// What a template's `.` stands for.
pub struct Data(Value);

impl Data {
    pub fn new(json: &Json) -> Self {
        Self(value::from_json(json))
    }

    /// Renders `${{ }}`. A missing key is an error.
    pub fn render(&self, source: &str) -> Result<String, String> {
        self.execute(strict().delims("${{", "}}"), source)
    }

    /// As `render`, but a source that is one reference keeps the type of what it refers to.
    pub fn render_typed(&self, source: &str) -> Result<Json, String> {
        match LONE_REFERENCE.captures(source) {
            Some(found) => {
                let json = self.render(&["${{ toJson (", &found[1], ") }}"].concat())?;
                serde_json::from_str(&json).map_err(|_| "the value is nested too deeply".to_owned())
            }
            None => self.render(source).map(Json::String),
        }
    }

    /// Renders both `${{ }}` and `{{ }}`. A missing key is an error.
    pub fn render_either(&self, source: &str) -> Result<String, String> {
        self.execute(strict(), &source.replace("${{", "{{"))
    }

    /// Renders `{{ }}`. A missing key is nil, which `if` and `default` rely on.
    pub fn render_file(&self, source: &str) -> Result<String, String> {
        self.execute(lenient(), source)
    }

    fn execute(&self, template: Template, source: &str) -> Result<String, String> {
        let mut output = Bounded(String::new());
        template.parse(source).and_then(|parsed| parsed.execute_fmt(&mut output, &self.0)).map_err(describe)?;
        Ok(output.0)
    }
}

fn lenient() -> Template {
    Template::new("").funcs(FUNCTIONS.clone())
}

fn strict() -> Template {
    lenient().missing_key(MissingKey::Error).func("index", strict_index)
}

/// The builtin ignores `MissingKey`, and it is the only way to a key with a dash in it.
fn strict_index(args: &[Value]) -> gotmpl::Result<Value> {
    let (first, keys) = args.split_first().ok_or_else(|| TemplateError::Exec("index needs an argument".into()))?;
    keys.iter().try_fold(first.clone(), |within, key| match (&within, key) {
        (Value::Map(map), Value::String(key)) if !map.contains_key(key) => {
            Err(TemplateError::MissingKey { key: key.to_string() })
        }
        _ => within.index(key),
    })
}

fn adapt((name, fewest, body): Function) -> ValueFunc {
    Arc::new(move |args: &[Value]| {
        if args.len() < fewest {
            return Err(TemplateError::ArgCount { name: name.to_owned(), expected: fewest, got: args.len() });
        }
        body(Args(args)).map_err(|cause| TemplateError::Exec(format!("{name}: {cause}")))
    })
}

/// How the builtins' messages that quote a value start, and what to say instead.
const QUOTING: [(&str, &str); 4] = [
    ("printf: first arg", "printf: the format must be a string"),
    ("len: cannot take", "len needs a string, a list or a map"),
    ("can't use ", "range over an integer takes one variable"),
    ("slice: ", "slice needs a string or a list, and indexes within it"),
];

fn describe(error: TemplateError) -> String {
    match error {
        TemplateError::Exec(message) => QUOTING
            .iter()
            .find(|(start, _)| message.starts_with(start))
            .map_or(message, |(_, plain)| (*plain).to_owned()),
        TemplateError::Write => format!("the result is larger than {} MiB", LARGEST_FILE >> 20),
        // These carry a value.
        TemplateError::NotIterable(_) => "range needs a list, a map or an integer".to_owned(),
        TemplateError::IndexOutOfRange { .. } => "index out of range".to_owned(),
        TemplateError::FuncPanic { name, .. } => format!("{name} failed"),
        other => other.to_string(),
    }
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > LARGEST_FILE {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}
