use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

use super::{Problem, Reader, decode};

const HEAD: &str = "apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: a}\n";
const BODY: &str = r#"words: [yes, No, on, OFF, y, N, yEs, true, ~, null, "yes", 'on', "\x79", !!str yes, !!str &s 010, *s, é]
numbers: [0644, -0644, 089, 1_000, 0x1F, 0X1f, 0o17, 0b11, +1, 1e3, 1.0, 1.50, .5, 1_0.5, 0, 00, "0644", 1.2.3, 1:30, -x]
times: [2024-01-02, 2024-01-02T03:04:05Z, 2024-01-02 03:04:05]
keys: {1: a, on: b, 0644: c, 1.5: d, "no": e}
binary: !!binary aGk=
twice: 1
twice: 2
base: &base {a: 1, b: &word yes}
middle: &middle {<<: *base, b: 2, c: *word}
chained: {<<: *middle, d: 4}
several: {<<: [*base, *middle]}
late: {a: 0, <<: *base}
script: "x &base y &base"
again: [&x 1, *x, &x 2, "*x", *x, &z 3, *x, &x [!!str &y 4, &y 5, *y], *x, *z]
tagged: [!Ref a, !Ref yes, !Ref "1", !Sub 'x', !If [on, 1], !Map {a: !Ref 010}]
folded: >-
  yes
last: |
  no line break"#;

fn read(bytes: &[u8]) -> Result<Vec<Value>, Problem> {
    Reader::default().documents(&decode(bytes)?).map(|document| Ok(document?.1)).collect()
}

fn kubectl_reads(bytes: &[u8]) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.yaml"), bytes).unwrap();
    let tools = std::env::var("FURROW_TOOLS").unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/.tools").into());
    let output = Command::new(format!("{tools}/bin/kubectl"))
        .args("patch --local -f in.yaml --type merge -p {} -o json".split(' '))
        .env("KUBECONFIG", "/dev/null")
        .current_dir(folder.path())
        .output()
        .expect("kubectl, which `make test` fetches");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

#[test]
fn reads_what_kubectl_reads() {
    let text = format!("# only a comment\n---\n---\n{HEAD}...\n--- # next\n{HEAD}{BODY}");
    let marked = format!("\u{feff}{text}");
    let forms: [Vec<u8>; 5] = [
        text.clone().into(),
        text.replace('\n', "\r\n").into(),
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for bytes in forms {
        let ours = read(&bytes).unwrap();
        assert_eq!(ours.len(), 2);
        assert_eq!(ours, kubectl_reads(&bytes));
    }
}

#[test]
fn names_the_line_in_the_file_and_no_value() {
    for (broken, reason) in [
        ("b: hunter2: x", "mapping values are not allowed"),
        ("\tb: hunter2", "tab"),
        ("b: *hunter2", "unknown anchor"),
        ("b: !!int hunter2", "doesn't fit its tag"),
        ("b: !hunter2", "custom tag"),
        ("b: hunter2\u{1}", "control characters"),
        ("b: {<<: [hunter2]}", "<< takes a mapping"),
        ("b: {~: hunter2}", "a key must be"),
        ("b: .inf", "finite"),
        ("b: {metadata: 1, metadata: hunter2}", "metadata twice"),
    ] {
        let message = read(format!("a: 1\n---\na: 2\n{broken}\n").as_bytes()).unwrap_err().to_string();
        assert!(message.starts_with("line 4: ") && message.contains(reason), "{broken}: {message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
    assert!(read(b"a: 1\n---\nb: 'open\nc: 2\n").unwrap_err().reason.ends_with("from line 3"));
    assert_eq!(read(b"a: 1\nb: \xe9\n").unwrap_err().to_string(), "line 2: the text is not valid UTF-8");
}

#[test]
fn refuses_what_would_exhaust_memory_or_time() {
    let nested = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect::<String>();
    let deep = |step: &str| step.repeat((2 << 20) / step.len());
    let hidden_closers =
        ["\"]\"", "']'", "\"\\\"]\"", "a #]\n", "!<]> a", "a'b, ']'", "&a ']'", "\n\u{feff}']'", "? ']'"];
    let too_deep = hidden_closers.map(|item| (format!("a: it's\nb: {}", deep(&format!("[{item},"))), "too deeply"));
    let started = Instant::now();
    for (text, reason) in too_deep.into_iter().chain([
        (deep("["), "too deeply"),
        (format!("a: 1\n...\n{}", deep("[")), ""),
        (format!("a0: &a0 x\n{nested}"), "too large"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(5000)), "too large"),
        (format!("a: {}", "x".repeat(4 << 20)), "3 MiB"),
    ]) {
        let problem = read(text.as_bytes()).unwrap_err();
        assert!(problem.reason.contains(reason), "{text:.30}: {problem}");
    }
    // Left to the parser, each of the deep ones takes far longer.
    assert!(started.elapsed().as_secs() < 120);
}

#[test]
fn brackets_in_text_are_not_nesting() {
    let text = "\\e[0m {".repeat(1500);
    let read = read(format!("a: ['{text}']\nb: |-\n  {text}\n").as_bytes()).unwrap();
    assert_eq!(read, [serde_json::json!({"a": [text], "b": text})]);
}

#[test]
fn each_of_several_joined_files_may_have_a_byte_order_mark() {
    for end in ["\n", "\r\n"] {
        let text = ["# first", "---", "\u{feff}a: 1", "b: 2", ""].join(end);
        let read: Vec<_> = Reader::default().documents(&text).map(Result::unwrap).collect();
        assert_eq!(read, [(3, json!({"a": 1, "b": 2}))]);
    }
}
