//! Where NATS and the clusters are, and how to get in.

use std::num::{NonZeroU8, NonZeroU32};
use std::path::PathBuf;

use serde::Deserialize;
use url::Url;

use super::Secret;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Nats {
    /// A secret, because it may hold a password.
    pub url: Option<Secret>,
    pub token: Option<Secret>,
    pub token_file: Option<PathBuf>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub password_file: Option<PathBuf>,
    /// A `.creds` file, with a user's JWT and seed.
    pub credentials_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub replicas: Option<NonZeroU8>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    pub flink: Endpoint,
    pub token: Option<Secret>,
    pub token_file: Option<PathBuf>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub password_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    /// Makes the cluster elastic: it is taken to add slots on demand, up to this many in use.
    pub max_slots: Option<u32>,
    #[serde(default = "three")]
    pub max_changes_in_flight: NonZeroU32,
}

fn three() -> NonZeroU32 {
    NonZeroU32::MIN.saturating_add(2)
}

/// The address of a REST API, apart from any login that it was written with.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Endpoint {
    /// Ends with a slash.
    pub url: Url,
    pub login: Option<(String, Secret)>,
}

impl Endpoint {
    /// The name of a cluster that the user has not named.
    pub fn name(&self) -> String {
        format!("{}{}", self.url.authority(), self.url.path().trim_end_matches('/'))
    }
}

impl TryFrom<String> for Endpoint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim();
        let text = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
        let problem = |what: String| format!("{what}; write the URL as http://HOST:PORT");
        let mut url = Url::parse(&text).map_err(|error| problem(error.to_string()))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(problem(format!("the scheme {:?} is not http or https", url.scheme())));
        }
        let decoded =
            |part| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned();
        let login = (!url.username().is_empty()).then(|| {
            (decoded(url.username()), Secret::new(decoded(url.password().unwrap_or_default())))
        });
        // These fail only for a URL without a host, and an http URL always has one.
        let _ = (url.set_username(""), url.set_password(None));
        url.set_query(None);
        url.set_fragment(None);
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        Ok(Self { url, login })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Endpoint, String> {
        text.to_owned().try_into()
    }

    #[test]
    fn an_address_pasted_from_the_browser_is_the_same_cluster() {
        assert_eq!(parse("flink:8081/prod"), parse("http://flink:8081/prod/#/overview"));
    }

    #[test]
    fn a_login_is_taken_out_of_the_url_and_the_name() {
        let endpoint = parse("https://ann:p%40ss@flink/prod").unwrap();
        assert_eq!(endpoint.login, Some(("ann".into(), Secret::new("p@ss"))));
        assert_eq!(
            (endpoint.url.as_str(), &*endpoint.name()),
            ("https://flink/prod/", "flink/prod")
        );
    }

    #[test]
    fn a_bad_url_is_explained_without_quoting_its_password() {
        let error = parse("http://ann:hunter2@flink:80811").unwrap_err();
        assert!(error.contains("invalid port") && !error.contains("hunter2"), "{error}");
    }
}
