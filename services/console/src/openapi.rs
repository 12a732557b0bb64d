//! Routes that describe themselves, so that the OpenAPI document follows the handlers' types.

use axum::handler::Handler;
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::problem::Problem;

/// A handler whose answer has a schema.
pub trait Answers<Arguments> {
    type Body: JsonSchema;
}

macro_rules! answers {
    ($($argument:ident),+) => {
        impl<F, Pending, T: JsonSchema, $($argument),+> Answers<($($argument,)+)> for F
        where
            F: Fn($($argument),+) -> Pending,
            Pending: Future<Output = Result<Json<T>, Problem>>,
        {
            type Body = T;
        }
    };
}
answers!(A);
answers!(A, B);

pub struct Described<S> {
    routes: Router<S>,
    /// Each has a path, a method and a description.
    operations: Vec<(&'static str, &'static str, Value)>,
    requests: SchemaGenerator,
    answers: SchemaGenerator,
}

impl<S: Clone + Send + Sync + 'static> Described<S> {
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|it| it.definitions_path = "/components/schemas".into());
        Self {
            routes: Router::new(),
            operations: Vec::new(),
            requests: settings.clone().into_generator(),
            answers: settings.for_serialize().into_generator(),
        }
    }

    pub fn get<H: Handler<T, S> + Answers<A>, T: 'static, A>(
        self,
        path: &'static str,
        summary: &str,
        handler: H,
    ) -> Self {
        self.add::<H::Body>(path, "get", summary, get(handler))
    }

    pub fn post<H: Handler<T, S> + Answers<A>, T: 'static, A>(
        self,
        path: &'static str,
        summary: &str,
        handler: H,
    ) -> Self {
        self.add::<H::Body>(path, "post", summary, post(handler))
            .amend("security", json!([{"token": []}]))
    }

    fn add<T: JsonSchema>(
        mut self,
        path: &'static str,
        method: &'static str,
        summary: &str,
        route: MethodRouter<S>,
    ) -> Self {
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameters = names.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
        let operation = json!({
            "summary": summary,
            "parameters": Vec::from_iter(parameters),
            "responses": {
                "200": {"description": summary, "content": content::<T>(&mut self.answers)},
                "default": {"description": "Why not", "content": content::<Problem>(&mut self.answers)},
            },
        });
        self.operations.push((path, method, operation));
        Self { routes: self.routes.route(path, route), ..self }
    }

    /// Describes the query of the route that was added last.
    pub fn query<T: JsonSchema>(mut self) -> Self {
        let schema = T::json_schema(&mut self.requests).to_value();
        let fields = schema["properties"].as_object().into_iter().flatten();
        let parameters = fields
            .map(|(name, it)| json!({"name": name, "in": "query", "required": true, "schema": it}));
        self.amend("parameters", parameters.collect())
    }

    /// Describes the body of the route that was added last.
    pub fn body<T: JsonSchema>(mut self) -> Self {
        let body = json!({"required": true, "content": content::<T>(&mut self.requests)});
        self.amend("requestBody", body)
    }

    fn amend(mut self, field: &str, value: Value) -> Self {
        self.operations.last_mut().expect("a route comes first").2[field] = value;
        self
    }

    pub fn finish(mut self) -> (Router<S>, Value) {
        let paths = self
            .operations
            .into_iter()
            .map(|(path, method, it)| (path.into(), json!({method: it})));
        let mut schemas = self.requests.take_definitions(true);
        schemas.extend(self.answers.take_definitions(true));
        let document = json!({
            "openapi": "3.1.0",
            "info": {"title": "Tidegate", "version": env!("CARGO_PKG_VERSION")},
            "paths": Map::from_iter(paths),
            "security": [{"token": []}, {}],
            "components": {
                "schemas": schemas,
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        });
        (self.routes, document)
    }
}

fn content<T: JsonSchema>(generator: &mut SchemaGenerator) -> Value {
    json!({"application/json": {"schema": generator.subschema_for::<T>()}})
}
