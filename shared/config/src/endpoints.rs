//! Where NATS and the clusters are, and how to get in.

use std::num::{NonZeroU8, NonZeroU32};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use crate::Secret;

/// Without `url`, `tidegate up` starts `nats-server` from `PATH` on a free loopback port with a
/// random token. The other commands find both in the data folder.
///
/// Set `sync_interval: always` on your own server (NATS 2.10 or newer). By default it syncs every two
/// minutes, so a power cut could take the end of the journal.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Nats {
    /// `--nats`: one or more servers with JetStream, separated by commas. It may hold `USER:PASSWORD@`.
    pub url: Option<Secret>,
    /// A token to log in with.
    pub token: Option<Secret>,
    /// A file that holds `token`.
    pub token_file: Option<PathBuf>,
    /// A user to log in as, in place of a token.
    pub username: Option<String>,
    /// For `username`.
    pub password: Option<Secret>,
    /// A file that holds `password`.
    pub password_file: Option<PathBuf>,
    /// A `.creds` file to log in with.
    pub credentials_file: Option<PathBuf>,
    /// PEM certificates to trust in place of the system's. This or `cert_file` makes TLS compulsory, as
    /// does a `tls://` URL.
    pub ca_file: Option<PathBuf>,
    /// A PEM certificate for mutual TLS.
    pub cert_file: Option<PathBuf>,
    /// The PEM key of `cert_file`.
    pub key_file: Option<PathBuf>,
    /// Copies of each stream, applied when the stream is created. Without it there is one.
    pub replicas: Option<NonZeroU8>,
}

/// A [Flink cluster](flink.md). One given by `--flink` is named after its host, port and path, unless
/// the file has that URL. The name is part of each job's identity, so name a cluster whose address
/// may change.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    /// `--flink`: the REST address, with any path prefix. It may hold `USER:PASSWORD@`.
    #[schemars(with = "String")]
    pub flink: Endpoint,
    /// A bearer token.
    pub token: Option<Secret>,
    /// A file that holds `token`. Such files are read for each request, so they can be rotated.
    pub token_file: Option<PathBuf>,
    /// For basic authentication.
    pub username: Option<String>,
    /// For `username`.
    pub password: Option<Secret>,
    /// A file that holds `password`.
    pub password_file: Option<PathBuf>,
    /// PEM certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A PEM certificate for mutual TLS.
    pub cert_file: Option<PathBuf>,
    /// The PEM key of `cert_file`.
    pub key_file: Option<PathBuf>,
    /// For a cluster that adds TaskManagers on demand (Kubernetes, YARN): the most slots in use.
    /// Without it, only free slots are offered.
    pub max_slots: Option<u32>,
    /// How many of its jobs may be restarting at once.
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
