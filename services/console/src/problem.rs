//! The answer to a request that fails.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use fleet::Unknown;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub struct Problem {
    #[serde(skip)]
    status: StatusCode,
    error: String,
}

impl Problem {
    pub fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self { status, error: error.into() }
    }
}

impl From<Unknown> for Problem {
    fn from(Unknown(error): Unknown) -> Self {
        Self::new(StatusCode::NOT_FOUND, error)
    }
}

/// Whatever else fails is the bus, or a service behind it.
impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("Tidegate cannot answer: {error:#}."))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

/// The document lists it once, as every route's default response.
impl aide::OperationOutput for Problem {
    type Inner = Self;
}
