use serde_json::json;

use super::*;

fn data() -> Data {
    Data::new(&json!({"s": "hunter2", "n": 3, "l": ["b", "a", "b"], "m": {"a-b": [1], "k": "<"}}))
}

#[test]
fn functions_follow_sprig() {
    for (action, expected) in [
        (r#".s | upper | trimSuffix "2" | quote"#, r#""HUNTER""#),
        (r#".absent | default "x""#, "x"),
        (r#".l | uniq | sortAlpha | join ",""#, "a,b"),
        (r#""a\nb" | nindent 2"#, "\n  a\n  b"),
        (r#"cat (trunc -2 .s) (substr 1 3 .s) (snakecase "HTTPServerName")"#, "r2 un http_server_name"),
        ("toJson .m", r#"{"a-b":[1],"k":"\u003c"}"#),
        (r#"merge (dict "k" 1) .m (dict "z" 2) | toJson"#, r#"{"a-b":[1],"k":1,"z":2}"#),
        (r#"dig "m" "nope" "fallback" ."#, "fallback"),
        (r#"list (add .n "4") (div 7 2) (until 2) (gt .n 2.0) (eq .n 1 3.0)"#, "[7 3 [0 1] true true]"),
        (r#"regexReplaceAll "(t)e" .s "${1}_""#, "hunt_r2"),
        (r#"regexSplit "[ne]" .s -1"#, "[hu t r2]"),
        (".s | b64enc | b64dec", "hunter2"),
        (r#"sha256sum "" | trunc 8"#, "e3b0c442"),
    ] {
        assert_eq!(data().render_file(&["{{ ", action, " }}"].concat()).as_deref(), Ok(expected), "{action}");
    }
}

#[test]
fn errors_name_the_fault_and_not_the_data() {
    for (source, expected) in [
        ("${{ .m.absent }}", "absent"),
        (r#"${{ index .m "x-y" }}"#, "x-y"),
        ("${{ .s | shout }}", "shout"),
        ("${{ range .s }}${{ end }}", "range"),
        ("${{ .s.deeper }}", "deeper"),
        ("${{ fromJson .s }}", "not JSON"),
        ("${{ printf (list .s) }}", "format"),
        ("${{ len .n }}", "len needs"),
        ("${{ div 1 0 }}", "zero"),
        ("${{ repeat 99999999999 .s }}", "too large"),
        ("${{ until 99999999999 }}", "items"),
    ] {
        let error = data().render(source).unwrap_err();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{source}: {error}");
    }
}

#[test]
fn no_arguments_make_a_function_panic() {
    let samples = json!([null, "", "é(", -1, i64::MIN, i64::MAX, 1.5, [], [1], {"a": 1}]);
    let samples: Vec<_> = samples.as_array().unwrap().iter().map(value::from_json).collect();
    for function in FUNCTIONS.values() {
        for n in 0..1000 {
            let args = [n % 10, n / 10 % 10, n / 100].map(|place| samples[place].clone());
            // The longest sequences are slow, and tested above.
            if n < 100 || !args.iter().any(|arg| matches!(arg, Value::Int(i64::MIN | i64::MAX))) {
                let _ = function(&args[..if n < 10 { 1 } else { 3 }]);
            }
        }
    }
}

#[test]
fn only_a_lone_reference_keeps_its_type() {
    for (source, expected) in [
        ("${{ .n }}", json!(3)),
        ("${{- .l -}}", json!(["b", "a", "b"])),
        (r#"${{ index .m "a-b" }}"#, json!([1])),
        ("${{ .n }}${{ .n }}", json!("33")),
        ("${{ .n | toString }}", json!("3")),
        ("{{ .n }}", json!("{{ .n }}")),
    ] {
        assert_eq!(data().render_typed(source), Ok(expected), "{source}");
    }
}
