//! A repository's URL, with the credentials taken out of it.

use std::fmt;

use percent_encoding::percent_decode_str;
use url::Url;

use super::reasons::URL_INVALID;
use crate::conditions::Problem;

const SSH_PORT: u16 = 22;

/// Shown without its user and password, either of which may be a token.
#[derive(Clone, PartialEq)]
pub struct Address {
    url: Url,
    pub user: Option<String>,
    pub password: Option<String>,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        Self::read(text).map_err(|why| Problem::stall(URL_INVALID, format!("spec.url is not valid: {why}")))
    }

    /// Where a URL from this repository's `.gitmodules` leads.
    pub fn submodule(&self, text: &str) -> Result<Self, String> {
        if text.starts_with("./") || text.starts_with("../") {
            let mut folder = self.url.clone();
            folder.set_path(&format!("{}/", self.url.path().trim_end_matches('/')));
            return Self::read(folder.join(text).map_err(|error| error.to_string())?.as_str());
        }
        match text.split_once(':').filter(|_| !text.contains("://")) {
            Some((host, path)) => Self::read(&format!("ssh://{host}/{}", path.trim_start_matches('/'))),
            None => Self::read(text),
        }
    }

    /// A URL that can't be parsed can't be cleaned either, so no message quotes it.
    fn read(text: &str) -> Result<Self, String> {
        let invalid = |why: &str| why.to_owned();
        let mut url = Url::parse(text).map_err(|error| match error {
            url::ParseError::InvalidPort => invalid("invalid port number: a `/`, not a `:`, comes before the path"),
            other => invalid(&other.to_string()),
        })?;
        if !["http", "https", "ssh"].contains(&url.scheme()) {
            return Err(invalid("it must begin with http://, https:// or ssh://"));
        }
        let decode = |part: &str| (!part.is_empty()).then(|| percent_decode_str(part).decode_utf8_lossy().into_owned());
        let (user, password) = (decode(url.username()), url.password().and_then(decode));
        url.set_password(None).and_then(|()| url.set_username("")).map_err(|()| invalid("it has no host"))?;
        let address = Self { url, user, password };
        if address.is_ssh() && address.password.is_some() {
            return Err(invalid("an SSH URL can't hold a password: put a key in the Secret's `identity`"));
        }
        Ok(address)
    }

    pub fn is_ssh(&self) -> bool {
        self.url.scheme() == "ssh"
    }

    pub fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }

    /// An IPv6 address comes without its brackets.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }

    pub fn port(&self) -> u16 {
        self.url.port_or_known_default().unwrap_or(SSH_PORT)
    }

    pub fn server(&self) -> String {
        format!("{}:{}", self.host().to_lowercase(), self.port())
    }

    /// libgit2 hands an SSH path to the server as it stands, where Git would decode it.
    pub fn for_libgit2(&self) -> String {
        match self.is_ssh() {
            true => percent_decode_str(self.url.as_str()).decode_utf8_lossy().into_owned(),
            false => self.to_string(),
        }
    }

    /// Whether a redirect to `other` stays on this server, or only moves it to HTTPS.
    pub fn shares_credentials_with(&self, other: &Self) -> bool {
        let endpoints = [self, other].map(|address| (address.url.scheme(), address.port()));
        self.host() == other.host() && (endpoints[0] == endpoints[1] || endpoints == [("http", 80), ("https", 443)])
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_decoded_and_never_shown() {
        let address = Address::parse("https://me%40work:p+%2Fw@git.example.com/a.git").unwrap();
        assert_eq!((address.user.as_deref(), address.password.as_deref()), (Some("me@work"), Some("p+/w")));
        assert_eq!(format!("{address} {address:?}"), "https://git.example.com/a.git https://git.example.com/a.git");
    }

    #[test]
    fn knows_its_server() {
        for (url, server) in [("ssh://git@Host/a", "host:22"), ("ssh://[::1]:2/a", "::1:2"), ("https://h/a", "h:443")] {
            assert_eq!(Address::parse(url).unwrap().server(), server);
        }
    }

    #[test]
    fn a_bad_url_stalls_without_being_quoted() {
        for (url, words) in [
            ("ssh://hunter2@host:team/a.git", "a `/`, not a `:`"),
            ("https://me:hunter2@", "empty host"),
            ("ssh:///hunter2", "no host"),
            ("ssh://git:hunter2@host/a", "can't hold a password"),
            ("file:///hunter2", "must begin with"),
        ] {
            let Problem { reason, message, stalled } = Address::parse(url).unwrap_err();
            assert!(stalled && reason == URL_INVALID && message.contains(words), "{url}: {message}");
            assert!(!message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn a_submodule_is_found_as_git_finds_it() {
        let parent = Address::parse("ssh://git@h:2/team/a.git/").unwrap();
        for (url, found) in [
            ("../b.git", Some("ssh://h:2/team/b.git")),
            ("./b", Some("ssh://h:2/team/a.git/b")),
            ("git@other:team/b.git", Some("ssh://other/team/b.git")),
            ("https://u:p@other/b", Some("https://other/b")),
            ("file:///b", None),
            ("/b", None),
        ] {
            assert_eq!(parent.submodule(url).ok().map(|address| address.to_string()).as_deref(), found, "{url}");
        }
    }

    #[test]
    fn credentials_stay_with_their_server() {
        let shares = |a, b| Address::parse(a).unwrap().shares_credentials_with(&Address::parse(b).unwrap());
        assert!(shares("https://a/x", "https://A:443/y"));
        assert!(shares("http://a/x", "https://a/x"));
        assert!(!shares("https://a/x", "http://a/x"));
        assert!(!shares("https://a/x", "https://b/x"));
        assert!(!shares("https://a/x", "https://a:8443/x"));
    }
}
