//! A page in headless Chromium. Selectors are Playwright's, and each call waits for its element.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::{TIMEOUT, checkout, tool, tools_dir};

/// When dropped, it fails the test if the page threw an error or broke its content security policy.
pub struct Browser {
    /// It ends the browser when its input closes, and so however the test binary ends.
    driver: Child,
    answers: RefCell<Lines<BufReader<ChildStdout>>>,
}

impl Browser {
    fn start() -> Self {
        let mut command = tool("furrow-node");
        command.arg(checkout().join("tests/support/browser.cjs")).arg(tools_dir().join("bin/chromium"));
        command.arg(TIMEOUT.as_millis().to_string());
        let mut driver = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = RefCell::new(BufReader::new(driver.stdout.take().unwrap()).lines());
        Self { driver, answers }
    }

    #[track_caller]
    pub fn at(url: &str) -> Self {
        let browser = Self::start();
        browser.open(url);
        browser
    }

    #[track_caller]
    pub fn open(&self, url: &str) {
        self.call("open", url);
    }

    /// Waits until `selector` matches something visible that holds `words`, and gives all its text.
    #[track_caller]
    pub fn see(&self, selector: &str, words: &str) -> String {
        self.call("see", &format!("{selector}:has-text({})", json!(words))).as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn wait_gone(&self, selector: &str) {
        self.call("gone", selector);
    }

    /// Of all that match now.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.call("texts", selector)).unwrap()
    }

    #[track_caller]
    pub fn click(&self, selector: &str, words: &str) {
        self.call("click", &format!("{selector}:has-text({})", json!(words)));
    }

    #[track_caller]
    pub fn press(&self, key: &str) {
        self.call("press", key);
    }

    #[track_caller]
    pub fn type_in(&self, text: &str) {
        self.call("type", text);
    }

    #[track_caller]
    pub fn resize(&self, width: u32) {
        self.call("resize", &width.to_string());
    }

    /// Sets the system's theme: `light` or `dark`.
    #[track_caller]
    pub fn prefer(&self, theme: &str) {
        self.call("prefer", theme);
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("evaluate", expression)
    }

    #[track_caller]
    fn call(&self, command: &str, argument: &str) -> Value {
        writeln!(self.driver.stdin.as_ref().unwrap(), "{}", json!([command, argument])).unwrap();
        let line = self.answers.borrow_mut().next().expect("the browser has stopped").unwrap();
        let mut answer: Value = serde_json::from_str(&line).unwrap();
        if let Some(error) = answer["error"].as_str() {
            panic!("{command} {argument}: {error}");
        }
        answer["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let complaints = if std::thread::panicking() { json!([]) } else { self.call("complaints", "") };
        let _ = self.driver.wait();
        assert_eq!(complaints, json!([]));
    }
}
