//! Who may use the console, and where it sends word of decisions.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Secret;
use crate::values::is_web_address;

/// The [console](console.md) takes no order without its token. Reading needs it too if one is set
/// here, or if the console listens beyond loopback.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Console {
    /// At least 16 characters. Without one, a random one is written to `DATA_DIR/console/token`.
    pub token: Option<Secret>,
    /// A file that holds `token`.
    pub token_file: Option<PathBuf>,
    /// Where a trace can be seen, such as `http://jaeger:16686/trace/{trace_id}`.
    pub trace_url: Option<String>,
    /// The address at which people reach the console, for the links in the webhook's messages.
    pub url: Option<String>,
}

/// The console posts [each decision and failure](monitoring.md#the-webhook) here.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Webhook {
    /// An http or https URL. It is never logged.
    pub url: Option<Secret>,
    /// A file that holds `url`.
    pub url_file: Option<PathBuf>,
    /// A bearer token to send.
    pub token: Option<Secret>,
    /// A file that holds `token`.
    pub token_file: Option<PathBuf>,
    /// What to send.
    pub events: Vec<Notice>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    Decision,
    Failure,
}

impl Default for Webhook {
    fn default() -> Self {
        let events = vec![Notice::Decision, Notice::Failure];
        Self { url: None, url_file: None, token: None, token_file: None, events }
    }
}

impl Console {
    pub(crate) fn check(&self) -> Result<(), String> {
        let is_template = |url: &String| is_web_address(url) && url.contains("{trace_id}");
        crate::values::first_broken([
            (
                self.trace_url.iter().all(is_template),
                "`trace_url` must be an http or https URL that holds {trace_id}",
            ),
            (self.url.as_deref().is_none_or(is_web_address), "`url` must be an http or https URL"),
        ])
    }
}

impl Webhook {
    pub(crate) fn check(&self) -> Result<(), String> {
        let sound = self.url.as_ref().is_none_or(|url| is_web_address(url.expose()));
        crate::values::first_broken([(sound, "`url` must be an http or https URL")])
    }
}
