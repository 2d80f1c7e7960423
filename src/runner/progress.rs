//! Reads the lines of `apply -json`: the text for the log, and what goes into the journal.

use serde_json::Value;

use super::mask::Mask;
use crate::protocol::Creation;

pub struct Line(Value);

pub struct Event<'a> {
    pub address: &'a str,
    pub action: &'a str,
    pub happening: Happening,
}

pub enum Happening {
    Planned,
    Began,
    Ended,
    Failed,
}

impl Line {
    /// `None` for what isn't the CLI's JSON, such as a crash report.
    pub fn parse(line: &[u8]) -> Option<Self> {
        serde_json::from_slice::<Value>(line).ok().filter(|json| json["@message"].is_string()).map(Self)
    }

    pub fn is_error(&self) -> bool {
        self.0["diagnostic"]["severity"] == "error"
    }

    /// Much as the CLI prints it for people.
    pub fn text(&self) -> String {
        let message = text(&self.0["@message"]);
        match text(&self.0["type"]) {
            // The plan has been shown already.
            "version" | "planned_change" | "resource_drift" => String::new(),
            "diagnostic" => diagnostic(message, &self.0["diagnostic"]),
            "change_summary" => format!("\n{message}\n"),
            "outputs" => outputs(&self.0["outputs"]),
            _ => format!("{message}\n"),
        }
    }

    /// What it says of one resource's progress.
    pub fn event(&self) -> Option<Event<'_>> {
        let (about, happening) = match text(&self.0["type"]) {
            "planned_change" => (&self.0["change"], Happening::Planned),
            "apply_start" => (&self.0["hook"], Happening::Began),
            "apply_complete" => (&self.0["hook"], Happening::Ended),
            "apply_errored" => (&self.0["hook"], Happening::Failed),
            _ => return None,
        };
        let (address, action) = (about["resource"]["addr"].as_str()?, text(&about["action"]));
        // A move or an import is no work that begins and ends.
        let is_work = ["create", "update", "replace", "delete", "read"].contains(&action);
        is_work.then_some(Event { address, action, happening })
    }

    /// The address of a resource whose creation this line begins or ends.
    pub fn creation(&self, mask: &Mask) -> Option<(String, Creation)> {
        let (kind, hook) = (text(&self.0["type"]), &self.0["hook"]);
        let address = hook["resource"]["addr"].as_str()?;
        if hook["action"] != "create" || !["apply_start", "apply_complete"].contains(&kind) {
            return None;
        }
        let shown = hook["id_value"].as_str().filter(|id| !id.is_empty());
        let label =
            shown.map_or_else(|| address.to_owned(), |id| format!("{address} ({} {id})", text(&hook["id_key"])));
        // `random_password` says `none`, and importing that would make it the password.
        let id = shown.filter(|id| hook["id_key"] == "id" && *id != "none").map(str::to_owned);
        Some((address.to_owned(), Creation { label: mask.apply(&label), is_finished: kind == "apply_complete", id }))
    }
}

fn diagnostic(title: &str, about: &Value) -> String {
    let mut place = about["address"].as_str().map(|address| format!("  with {address},\n")).unwrap_or_default();
    if let Some(file) = about["range"]["filename"].as_str() {
        let snippet = &about["snippet"];
        let context = snippet["context"].as_str().map(|context| format!(", in {context}")).unwrap_or_default();
        place += &format!("  on {file} line {}{context}:\n", about["range"]["start"]["line"]);
        for (number, code) in (snippet["start_line"].as_u64().unwrap_or(1)..).zip(text(&snippet["code"]).lines()) {
            place += &format!("{number:4}: {code}\n");
        }
    }
    let paragraphs = [title, place.trim_end(), text(&about["detail"]).trim()];
    paragraphs.iter().filter(|it| !it.is_empty()).flat_map(|paragraph| ["\n", paragraph, "\n"]).collect()
}

fn outputs(outputs: &Value) -> String {
    let line = |(name, output): (&String, &Value)| match output["sensitive"] == false {
        true => format!("{name} = {}\n", output["value"]),
        false => format!("{name} = <sensitive>\n"),
    };
    let lines: String = outputs.as_object().into_iter().flatten().map(line).collect();
    if lines.is_empty() { lines } else { format!("\nOutputs:\n\n{lines}") }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn line(mut json: Value) -> Line {
        json["@message"] = json!("Error: no");
        Line::parse(json.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn only_a_real_id_is_kept_for_an_import_and_the_label_is_masked() {
        let made = |action: &str, key: &str, id: &str| {
            let hook = json!({"resource": {"addr": "a.b"}, "action": action, "id_key": key, "id_value": id});
            let creation =
                line(json!({"type": "apply_complete", "hook": hook})).creation(&Mask::new(&["hunter2".into()]));
            creation.map(|(_, creation)| (creation.label, creation.id))
        };
        assert_eq!(made("create", "id", "x-hunter2"), Some(("a.b (id x-***)".into(), Some("x-hunter2".into()))));
        assert_eq!(made("create", "name", "n"), Some(("a.b (name n)".into(), None)));
        assert_eq!(made("create", "id", "none").unwrap().1, None);
        assert_eq!(made("update", "id", "x"), None);
    }

    #[test]
    fn an_error_says_where_it_is_and_a_sensitive_output_is_not_shown() {
        let range = json!({"filename": "main.tf", "start": {"line": 3}});
        let snippet = json!({"context": "locals", "code": "a = b", "start_line": 3});
        let about = json!({"severity": "error", "detail": "Why.", "range": range, "snippet": snippet});
        let error = line(json!({"type": "diagnostic", "diagnostic": about}));
        assert!(error.is_error());
        assert_eq!(error.text(), "\nError: no\n\n  on main.tf line 3, in locals:\n   3: a = b\n\nWhy.\n");
        let outputs = json!({"a": {"sensitive": false, "value": 1}, "b": {"sensitive": true, "value": "x"}});
        assert!(line(json!({"type": "outputs", "outputs": outputs})).text().ends_with("a = 1\nb = <sensitive>\n"));
    }
}
