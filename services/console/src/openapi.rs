//! The OpenAPI document, which `aide` makes from the handlers' types.

use aide::axum::ApiRouter;
use aide::openapi::{OpenApi, SecurityScheme};
use axum::{Json, Router};
use schemars::generate::SchemaSettings;

use crate::problem::Problem;

/// The name of the security scheme.
pub const TOKEN: &str = "token";

pub fn describe<S: Clone + Send + Sync + 'static>(
    routes: impl FnOnce() -> ApiRouter<S>,
) -> (Router<S>, OpenApi) {
    // Described as they are written, an answer's fields are all present, and may be null.
    let settings = SchemaSettings::draft2020_12()
        .with(|it| it.definitions_path = "/components/schemas".into())
        .for_serialize();
    aide::generate::in_context(|context| context.schema = settings.into_generator());
    let bearer = SecurityScheme::Http {
        scheme: "bearer".into(),
        bearer_format: None,
        description: None,
        extensions: Default::default(),
    };
    let mut document = OpenApi::default();
    let routes = routes().finish_api_with(&mut document, |api| {
        api.title("Tidegate")
            .version(env!("CARGO_PKG_VERSION"))
            .security_scheme(TOKEN, bearer)
            .security_requirement(TOKEN)
            .default_response_with::<Json<Problem>, _>(|it| it.description("Why not"))
    });
    // Reading may need no token.
    document.security.push(Default::default());
    (routes, document)
}
