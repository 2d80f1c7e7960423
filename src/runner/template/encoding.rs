//! Sprig's encodings and digests.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256, Sha512};

use super::Function;
use super::value::{Args, Outcome, from_json, string, to_json};

pub const FUNCTIONS: &[Function] = &[
    ("b64enc", 1, |a| Ok(string(BASE64_STANDARD.encode(a.text(0)?)))),
    ("b64dec", 1, decode_base64),
    ("sha256sum", 1, |a| Ok(string(hex::encode(Sha256::digest(a.text(0)?))))),
    ("sha512sum", 1, |a| Ok(string(hex::encode(Sha512::digest(a.text(0)?))))),
    ("toJson", 1, |a| Ok(string(escape_html(&to_json(a.at(0)).to_string())))),
    ("toPrettyJson", 1, |a| Ok(string(escape_html(&format!("{:#}", to_json(a.at(0))))))),
    ("toRawJson", 1, |a| Ok(string(to_json(a.at(0)).to_string()))),
    ("fromJson", 1, |a| Ok(from_json(&serde_json::from_str(a.text(0)?).map_err(|_| "the text is not JSON")?))),
];

fn decode_base64(a: Args<'_>) -> Outcome {
    let bytes = BASE64_STANDARD.decode(a.text(0)?.replace(['\r', '\n'], "")).map_err(|_| "the text is not base64")?;
    Ok(string(String::from_utf8(bytes).map_err(|_| "the result is not UTF-8")?))
}

/// Go does this, and other bytes would show as a change in a plan.
fn escape_html(json: &str) -> String {
    json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026")
}
