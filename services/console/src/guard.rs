//! Which requests are let in, and what a browser may do with the answers.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use config::Secret;
use subtle::ConstantTimeEq;
use url::{Host, Url};

use crate::problem::Problem;

const MOST_URL: usize = 2048;
const MOST_HEADERS: usize = 32 << 10;

const CONFINEMENT: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Guard {
    pub token: Secret,
    /// Whether this machine's users may read without the token. No one may give orders without it.
    pub open_to_read: bool,
}

impl Guard {
    fn admit(
        &self,
        method: &Method,
        url: &str,
        headers: &HeaderMap,
    ) -> Result<(), (StatusCode, &'static str)> {
        let text = |name| headers.get(name).map(|it| it.to_str().unwrap_or_default());
        let require = |holds: bool, status, why| holds.then_some(()).ok_or((status, why));
        require(url.len() <= MOST_URL, StatusCode::URI_TOO_LONG, "The URL is over 2 KiB.")?;
        let size: usize = headers.iter().map(|(name, it)| name.as_str().len() + it.len()).sum();
        let too_large = StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE;
        require(size <= MOST_HEADERS, too_large, "The headers are over 32 KiB.")?;
        let host = text("host").unwrap_or_default();
        // `sec-fetch-site` holds behind a proxy too, but browsers send it only to HTTPS and loopback.
        let same_site = match (text("sec-fetch-site"), text("origin")) {
            (Some(site), _) => ["same-origin", "none"].contains(&site),
            (_, Some(origin)) => origin.split_once("://").is_some_and(|(_, it)| it == host),
            _ => true,
        };
        require(same_site, StatusCode::FORBIDDEN, "Another site's page may not use the console.")?;
        let given = text("authorization").and_then(|it| it.split_once(' '));
        let (admitted, why) = match given.filter(|it| it.0.eq_ignore_ascii_case("bearer")) {
            Some((_, given)) => (
                given.as_bytes().ct_eq(self.token.expose().as_bytes()).into(),
                "That is not the console's token.",
            ),
            None if !method.is_safe() => (false, "An order needs the console's token."),
            // Any site can make its own name resolve to loopback.
            None => (self.open_to_read && is_loopback(host), "The console needs its token."),
        };
        require(admitted, StatusCode::UNAUTHORIZED, why)
    }
}

fn is_loopback(host: &str) -> bool {
    match Url::parse(&format!("http://{host}")).as_ref().map(Url::host) {
        Ok(Some(Host::Domain(name))) => name == "localhost",
        Ok(Some(Host::Ipv4(address))) => address.is_loopback(),
        Ok(Some(Host::Ipv6(address))) => address.is_loopback(),
        _ => false,
    }
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    match guard.admit(request.method(), &request.uri().to_string(), request.headers()) {
        Ok(()) => next.run(request).await,
        Err((status, why)) => {
            let challenge = (status == StatusCode::UNAUTHORIZED)
                .then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
            (challenge, Problem::new(status, why)).into_response()
        }
    }
}

pub async fn confine(mut response: Response) -> Response {
    let header = |(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value));
    response.headers_mut().extend(CONFINEMENT.map(header));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(open_to_read: bool, method: Method, headers: &[(&'static str, &str)]) -> u16 {
        let header =
            |&(name, value): &(_, &str)| (HeaderName::from_static(name), value.parse().unwrap());
        let guard = Guard { token: Secret::new("secret"), open_to_read };
        let refusal =
            guard.admit(&method, "/api/fleet", &headers.iter().map(header).collect()).err();
        refusal.map_or(200, |(status, _)| status.as_u16())
    }

    #[test]
    fn without_a_token_only_loopback_names_are_answered() {
        let hosts =
            ["localhost:1", "127.0.0.1:1", "[::1]:1", "localhost.example.com", "example.com", ""];
        assert_eq!(
            hosts.map(|host| status(true, Method::GET, &[("host", host)])),
            [200, 200, 200, 401, 401, 401]
        );
    }

    #[test]
    fn an_order_needs_the_token_even_where_reading_does_not() {
        let given = ["Bearer secret", "Bearer wrong", "Bearer ", ""];
        let order =
            |it| status(true, Method::POST, &[("host", "localhost"), ("authorization", it)]);
        assert_eq!(given.map(order), [200, 401, 401, 401]);
    }

    #[test]
    fn another_origin_is_refused_even_on_another_port_of_this_host() {
        let from = [
            ("origin", "http://localhost:1"),
            ("sec-fetch-site", "same-origin"),
            ("origin", "http://localhost:2"),
            ("origin", "null"),
            ("sec-fetch-site", "same-site"),
            ("sec-fetch-site", "cross-site"),
        ];
        let statuses =
            from.map(|header| status(true, Method::GET, &[("host", "localhost:1"), header]));
        assert_eq!(statuses, [200, 200, 403, 403, 403, 403]);
    }

    #[test]
    fn with_a_token_any_name_will_do_and_nothing_else() {
        let given = ["Bearer secret", "bearer secret", "Bearer secre", "Basic secret", ""];
        let statuses =
            given.map(|it| status(false, Method::GET, &[("host", "ops"), ("authorization", it)]));
        assert_eq!(statuses, [200, 200, 401, 401, 401]);
    }
}
