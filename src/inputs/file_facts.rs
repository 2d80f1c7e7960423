//! What one file's content says about the other files that a run may read.

use hcl_edit::expr::FuncCall;
use hcl_edit::structure::{Attribute, Block, Body};
use hcl_edit::visit::{self, Visit};
use hcl_edit::{Decorated, Spanned};
use serde::Deserialize;
use serde_json::Value;

use crate::digest::{self, Fingerprint};
use crate::protocol::MAIN_TEMPLATE;
use crate::yaml;

/// The parser recurses at each of these, and a stack that overflows ends the whole controller.
const NESTING: &[u8] = b"([{?!-+*/%<>=&|";
const MOST_NESTING: usize = 20_000;
const PARSER_STACK: usize = 2 << 30;

#[derive(Debug, Default)]
pub struct FileFacts {
    /// `None` for a file of nothing but `Terraform` objects, which counts as absent.
    pub digest: Option<String>,
    /// The sources of the local modules that it calls.
    pub local_modules: Vec<String>,
    /// It may read files outside its folder, in a way that can't be followed.
    pub reaches_outside: bool,
    /// It declares a `backend` or `cloud`.
    pub declares_backend: bool,
}

pub fn is_configuration(name: &str) -> bool {
    // The CLI skips hidden files.
    !name.starts_with('.') && [".tf", ".tofu", ".tf.json", ".tofu.json"].iter().any(|end| name.ends_with(end))
}

/// Whether `..` stands in the text as a part of a path, and not as in `1..3` or `wait...`.
pub fn names_parent_folder(text: &str) -> bool {
    let joins = |c: Option<char>| c.is_some_and(|c| c == '.' || c.is_alphanumeric());
    text.match_indices("..")
        .any(|(at, _)| !joins(text[..at].chars().next_back()) && !joins(text[at + 2..].chars().next()))
}

impl FileFacts {
    pub fn read(name: &str, content: &[u8]) -> Self {
        let Ok(text) = str::from_utf8(content) else {
            return Self::unread(name, digest::sha256(content));
        };
        let mut facts = Self { digest: Some(digest::sha256(content)), ..Self::default() };
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        match name.rsplit('.').next() {
            Some("tf" | "tofu") => facts.read_hcl_with_care(text),
            _ if name == MAIN_TEMPLATE => facts.guess_at_hcl(text),
            Some("json") if is_configuration(name) => facts.read_json_configuration(text),
            Some("yaml" | "yml" | "json") => facts.read_manifests(text),
            // Prose links upwards, and no run follows the links.
            Some("md") => {}
            _ => facts.reaches_outside = names_parent_folder(text),
        }
        facts
    }

    /// For a file that is too large, or not text.
    pub fn unread(name: &str, digest: String) -> Self {
        Self { digest: Some(digest), reaches_outside: is_configuration(name), ..Self::default() }
    }

    fn read_hcl_with_care(&mut self, text: &str) {
        let is_shallow = text.bytes().filter(|byte| NESTING.contains(byte)).count() <= MOST_NESTING;
        let was_read = is_shallow
            && std::thread::scope(|scope| {
                let parser = std::thread::Builder::new().stack_size(PARSER_STACK);
                parser.spawn_scoped(scope, || self.read_hcl(text)).is_ok_and(|thread| thread.join().is_ok())
            });
        if !was_read {
            self.guess_at_hcl(text);
        }
    }

    /// The CLI may read what this parser can't.
    fn guess_at_hcl(&mut self, text: &str) {
        self.reaches_outside = true;
        self.declares_backend = text.contains("backend \"") || text.contains("cloud {");
    }

    fn read_hcl(&mut self, text: &str) {
        let Ok(body) = text.parse::<Body>() else { return self.guess_at_hcl(text) };
        body.attributes().for_each(|attribute| self.visit_attr(attribute));
        for block in body.blocks() {
            match block.ident.as_str() {
                "module" => self.read_module_call(block),
                "terraform" => self.declares_backend |= ["backend", "cloud"].iter().any(|it| block.body.has_blocks(it)),
                _ => self.visit_block(block),
            }
        }
    }

    fn read_module_call(&mut self, block: &Block) {
        block.body.blocks().for_each(|nested| self.visit_block(nested));
        for attribute in block.body.attributes() {
            if attribute.has_key("source") {
                self.read_module_source(attribute);
            } else {
                self.visit_attr(attribute);
            }
        }
    }

    fn read_module_source(&mut self, source: &Attribute) {
        match source.value.as_str() {
            Some(path) if path.starts_with('.') => self.local_modules.push(path.replace('\\', "/")),
            Some(_) => {}
            // OpenTofu lets a source be computed.
            None => self.reaches_outside = true,
        }
    }

    fn read_json_configuration(&mut self, text: &str) {
        let root: Value = serde_json::from_str(text).unwrap_or_default();
        let blocks = root["terraform"].as_array().map_or(std::slice::from_ref(&root["terraform"]), Vec::as_slice);
        self.declares_backend = blocks.iter().any(|block| block.get("backend").or(block.get("cloud")).is_some());
        self.reaches_outside = root.is_null() || names_parent_folder(&root.to_string());
    }

    /// Leaves `Terraform` objects out, so that committing an approval changes nothing.
    fn read_manifests(&mut self, text: &str) {
        let (objects, mut rest): (Vec<_>, Vec<_>) =
            yaml::split_documents(text).into_iter().partition(|it| is_terraform(it));
        self.reaches_outside = rest.iter().any(|document| names_parent_folder(document));
        if !objects.is_empty() {
            rest.retain(|document| {
                !document.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'))
            });
            let mut fingerprint = Fingerprint::default();
            rest.iter().for_each(|document| _ = fingerprint.add(document));
            self.digest = (!rest.is_empty()).then(|| fingerprint.finish());
        }
    }
}

impl Visit for FileFacts {
    fn visit_string(&mut self, text: &Decorated<String>) {
        self.reaches_outside |= names_parent_folder(text);
    }

    fn visit_literal(&mut self, text: &Spanned<String>) {
        self.reaches_outside |= names_parent_folder(text);
    }

    fn visit_func_call(&mut self, call: &FuncCall) {
        self.reaches_outside |= call.name.name.as_str() == "dirname";
        visit::visit_func_call(self, call);
    }
}

fn is_terraform(document: &str) -> bool {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Header {
        api_version: String,
        kind: String,
    }
    const GROUP: &str = "infra.contrib.fluxcd.io/";
    document.contains(GROUP)
        && yaml::parse::<Header>(document).is_ok_and(|it| it.kind == "Terraform" && it.api_version.starts_with(GROUP))
}
