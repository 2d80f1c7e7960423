//! An Application's `repoURL`.

use percent_encoding::percent_decode_str;
use url::Url;

use crate::argo::application::Complaint;
use crate::argo::project::normalize_url;

/// Not `Debug`, since it may hold a token.
pub struct Location {
    /// What Argo CD's Secrets are matched with.
    pub normalized: String,
    /// A user and password from an HTTP(S) URL.
    pub login: Option<(String, String)>,
    url: Url,
}

impl Location {
    /// No message quotes the URL.
    pub fn parse(text: &str) -> Result<Self, Complaint> {
        let invalid = |why: &str| Complaint::invalid_spec(format!("spec.source.repoURL is not valid: {why}"));
        let text = text.trim();
        // Projects and credentials are matched with the text, so it must lead where it seems to.
        let plain = percent_decode_str(text).decode_utf8_lossy();
        if plain.split(['/', ':']).any(|step| step == "..")
            || plain.contains(|letter: char| letter.is_control() || letter == '\\')
            || text.contains(['?', '#'])
        {
            return Err(invalid("it has `..`, `?`, `#`, a backslash or a control character in it"));
        }
        let full = match text.split_once(':') {
            Some((host, path)) if !text.contains("://") && !host.contains('/') => {
                format!("ssh://{host}/{}", path.trim_start_matches('/'))
            }
            _ => text.to_owned(),
        };
        let mut url = Url::parse(&full).map_err(|error| invalid(&error.to_string()))?;
        if !["http", "https", "ssh"].contains(&url.scheme()) || !url.has_host() {
            return Err(invalid("it must begin with https://, http://, ssh:// or user@host:"));
        }
        let decode = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let (user, password) = (decode(url.username()), url.password().map(decode));
        let login = match url.scheme() {
            "ssh" if password.is_some() => return Err(invalid("an SSH URL can't hold a password")),
            "ssh" => None,
            _ => {
                url.set_password(None).and_then(|()| url.set_username("")).map_err(|()| invalid("it has no host"))?;
                (!user.is_empty() || password.is_some()).then(|| (user, password.unwrap_or_default()))
            }
        };
        Ok(Self { normalized: normalize_url(text), login, url })
    }

    /// As a GitRepository takes it, and without a login.
    pub fn url(&self) -> String {
        self.url.to_string()
    }

    pub fn scheme(&self) -> &str {
        self.url.scheme()
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// The first step of the path.
    pub fn owner(&self) -> &str {
        self.url.path().split('/').nth(1).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_put_in_fluxs_form_without_its_login() {
        for (given, url) in [
            (" git@host:Team/a.git\n", "ssh://git@host/Team/a.git"),
            ("git@host:/srv/a", "ssh://git@host/srv/a"),
            ("ssh://git@host:2222/a", "ssh://git@host:2222/a"),
            ("https://me:hunter2@host/a", "https://host/a"),
        ] {
            assert_eq!(Location::parse(given).unwrap().url(), url);
        }
        assert_eq!(Location::parse("https://a%40b@host/a").unwrap().login, Some(("a@b".into(), String::new())));
    }

    #[test]
    fn a_url_that_leads_elsewhere_than_it_seems_is_refused() {
        for path in ["../b", "%2E%2e/b", ".\t./b", "..\\b", "a?/b", "a#/b"] {
            let complaint = Location::parse(&format!("https://hunter2@host/team/{path}")).err().unwrap();
            assert!(!complaint.message.contains("hunter2"));
        }
        for url in ["", "git@host:../a", "git@host/team@other:a", "file:///a", "ssh://git:p@host/a"] {
            assert!(Location::parse(url).is_err(), "{url}");
        }
    }
}
