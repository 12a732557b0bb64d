//! The HTTP API. Each handler reads the bus, and leaves the rest to a view.

use std::sync::Arc;
use std::time::Duration;

use aide::NoApi;
use aide::axum::ApiRouter;
use aide::axum::routing::{get_with, post_with};
use anyhow::Context;
use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use fleet::Unknown;
use futures::future::try_join_all;
use proto_schemas::{
    Breakdown, Command, EnergyQuery, EnergyReport, JournalEntry, NodeSnapshot, Order, Reply,
    SavingsQuery, Seconds, Snapshot, TierPage, Time, TrackQuery, cluster_key,
};
use schemars::JsonSchema;
use serde::Deserialize;
use service_kit::step;
use tracing::Instrument;

use crate::problem::Problem;
use crate::source::Source;
use crate::views::{decision, job, nodes, overview, savings, tiers};
use crate::{metrics, openapi, series};

const MOST_BODY: usize = 4096;
const JOURNAL_TAIL: u64 = 1000;
const RECORDER_PATIENCE: Duration = Duration::from_secs(2);
const LEDGER_PATIENCE: Duration = Duration::from_secs(25);
const LONGEST_PAUSE: Seconds = Seconds(3650.0 * 86_400.0);

type Shared = State<Arc<Source>>;
type Answer<T> = Result<Json<T>, Problem>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Instruction {
    /// A target's key. Without one, a pause or a resume is for all targets.
    #[schemars(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    order: Order,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Period {
    /// How far back it begins, in hours.
    hours: u16,
    by: Breakdown,
}

#[derive(Deserialize, JsonSchema)]
struct JobPath {
    /// A job's key.
    key: String,
}

#[derive(Deserialize, JsonSchema)]
struct ChangePath {
    /// A target's key.
    key: String,
    id: String,
}

fn documented() -> ApiRouter<Arc<Source>> {
    ApiRouter::new()
        .api_route("/api/fleet", get_with(fleet, |it| it.summary("Every cluster and target")))
        .api_route(
            "/api/jobs/{key}",
            get_with(job, |it| it.summary("A job's graph, load, past and changes")),
        )
        .api_route(
            "/api/changes",
            get_with(changes, |it| it.summary("The latest changes, newest first")),
        )
        .api_route(
            "/api/changes/{key}/{id}",
            get_with(change, |it| it.summary("A change, with its evidence and its effect")),
        )
        .api_route(
            "/api/brokers",
            get_with(brokers, |it| {
                it.summary("Each Kafka broker's hottest replicas and their tiers")
            }),
        )
        .api_route(
            "/api/nodes",
            get_with(nodes, |it| it.summary("Each cluster's nodes, and what runs on them")),
        )
        .api_route(
            "/api/energy",
            get_with(energy, |it| it.summary("Energy, cost and carbon up to now")),
        )
        .api_route(
            "/api/savings",
            get_with(savings, |it| it.summary("What following the advice would have saved")),
        )
        .api_route(
            "/api/orders",
            post_with(order, |it| {
                it.summary("Approve, reject, revert, pause or resume")
                    .input::<Json<Instruction>>()
                    .security_requirement(openapi::TOKEN)
            }),
        )
}

pub fn routes(source: Arc<Source>) -> Router {
    let (routes, document) = openapi::describe(documented);
    routes
        .route("/api/openapi.json", get(async move || Json(document)))
        .route("/metrics", get(scrape))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "See /api/openapi.json."))
        .layer(DefaultBodyLimit::max(MOST_BODY))
        .with_state(source)
}

async fn fleet(State(source): Shared) -> Answer<overview::Overview> {
    Ok(Json(overview::of(&source.config(), &*source.fleet().await?)))
}

async fn job(State(source): Shared, Path(JobPath { key }): Path<JobPath>) -> Answer<job::JobPage> {
    let (bus, fleet) = (&source.bus, source.fleet().await?);
    let view = fleet.jobs.iter().find(|it| it.target.key() == key);
    let view = view.ok_or_else(|| Unknown("No cluster lists this job now.".into()))?;
    let period = view.diagnosis.as_ref().map_or(Seconds::ZERO, |it| it.period);
    let question = TrackQuery { target: view.target.clone() };
    let (snapshots, journal, samples) = futures::try_join!(
        bus.kept_since::<Snapshot>(&key, fleet.at - job::averaged_over(period)),
        bus.kept_since::<JournalEntry>(&key, fleet.at - series::KEPT),
        bus.ask(&question, RECORDER_PATIENCE),
    )?;
    Ok(Json(job::of(&source.config(), &fleet, view, &snapshots, &journal, samples)))
}

async fn changes(State(source): Shared) -> Answer<Vec<decision::Brief>> {
    let (fleet, journal) =
        futures::try_join!(source.fleet(), source.bus.journal_tail(JOURNAL_TAIL))?;
    Ok(Json(decision::latest(&fleet, &journal)))
}

async fn change(
    State(source): Shared,
    Path(ChangePath { key, id }): Path<ChangePath>,
) -> Answer<decision::Decision> {
    let fleet = source.fleet().await?;
    let (target, record) = fleet.by_key(&key)?;
    let journal = source.bus.kept::<JournalEntry>(&target.key()).await?;
    let decision = decision::of(&source.config(), target, record, &journal, &id);
    Ok(Json(decision.ok_or_else(|| Unknown("The journal has no such change.".into()))?))
}

async fn brokers(State(source): Shared) -> Answer<Vec<tiers::BrokerTiers>> {
    let fleet = source.fleet().await?;
    let keys = Vec::from_iter(fleet.brokers.iter().map(|it| TierPage::key_of(&it.target, 0)));
    let pages = try_join_all(keys.iter().map(|key| source.bus.latest(key))).await?;
    let view = |(broker, page)| tiers::of(&source.config(), &fleet, broker, page);
    Ok(Json(fleet.brokers.iter().zip(pages).map(view).collect()))
}

async fn nodes(State(source): Shared) -> Answer<Vec<nodes::ClusterNodes>> {
    let fleet = source.fleet().await?;
    let keys = Vec::from_iter(fleet.nodes.iter().map(|it| cluster_key(&it.target.cluster)));
    let since = fleet.at - nodes::FRESH_FOR;
    let kept = try_join_all(keys.iter().map(|key| source.bus.kept_since(key, since))).await?;
    let view = |(view, mut kept): (_, Vec<NodeSnapshot>)| {
        nodes::of(&source.config(), &fleet, view, kept.pop())
    };
    Ok(Json(fleet.nodes.iter().zip(kept).map(view).collect()))
}

async fn energy(
    State(source): Shared,
    period: Result<Query<Period>, QueryRejection>,
) -> Answer<EnergyReport> {
    let Query(Period { hours, by }) =
        period.map_err(|it| Problem::new(it.status(), it.body_text()))?;
    if hours == 0 {
        return Err(Problem::new(StatusCode::BAD_REQUEST, "`hours` must be at least 1."));
    }
    let to = Time::now();
    // The ledger has minutes for some hours, hours for two weeks, and then days.
    let spans = match hours {
        ..=4 => 60,
        5..=168 => hours,
        _ => hours.div_ceil(24),
    };
    let question = EnergyQuery { from: to + Seconds(-3600.0) * f64::from(hours), to, by, spans };
    let report = source.bus.ask(&question, LEDGER_PATIENCE).await?;
    Ok(Json(report.context("no energy-accountant answered")?))
}

async fn savings(State(source): Shared) -> Answer<savings::Savings> {
    let fleet = source.fleet().await?;
    let replicas = fleet.replicas[fleet::CONSOLE].len().max(1);
    let shares: Vec<Vec<_>> =
        source.bus.ask_all(&SavingsQuery {}, replicas, RECORDER_PATIENCE).await?;
    let complete = shares.len() == replicas;
    Ok(Json(savings::of(
        &source.config(),
        &fleet,
        &shares.into_iter().flatten().collect(),
        complete,
    )))
}

async fn order(
    State(source): Shared,
    // Left to itself, `aide` lists axum's plain-text rejections, which this answers in JSON.
    NoApi(body): NoApi<Result<Json<Instruction>, JsonRejection>>,
) -> Answer<Reply> {
    let Json(Instruction { target, order }) =
        body.map_err(|it| Problem::new(it.status(), it.body_text()))?;
    let malformed = |why| Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, why));
    match (&order, &target) {
        (Order::Pause { span: Some(span) }, _)
            if *span <= Seconds::ZERO || *span > LONGEST_PAUSE =>
        {
            return malformed("A pause's `span` is in seconds: above 0, and up to ten years.");
        }
        (Order::Pause { .. } | Order::Resume, _) | (_, Some(_)) => {}
        _ => return malformed("This order needs a `target`."),
    }
    let fleet = source.fleet().await?;
    let target = target.map(|key| fleet.by_key(&key).map(|it| it.0.clone())).transpose()?;
    let span =
        step!("command", target.as_ref().map_or("all jobs".into(), ToString::to_string), None);
    let reply =
        source.bus.command(&Command { target, order, sent: Time::now() }).instrument(span).await;
    source.forget().await;
    match reply? {
        reply if reply.accepted => Ok(Json(reply)),
        reply => Err(Problem::new(StatusCode::CONFLICT, reply.message)),
    }
}

async fn scrape(State(source): Shared) -> Result<Response, Problem> {
    let text = metrics::of(&*source.fleet().await?)?;
    Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_published_description_is_the_one_that_is_served() {
        const PATH: &str = "../../docs/openapi.json";
        let document = crate::openapi::describe(super::documented).1;
        let served = serde_json::to_string_pretty(&document).unwrap() + "\n";
        if std::env::var_os("TIDEGATE_TEST_BLESS").is_some() {
            std::fs::write(PATH, &served).unwrap();
        }
        assert!(std::fs::read_to_string(PATH).unwrap() == served, "{PATH} is out of date");
    }
}
