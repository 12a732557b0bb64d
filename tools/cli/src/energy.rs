//! `tidegate energy`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use config::parse_span;
use proto_schemas::{Amounts, Breakdown, EnergyQuery, EnergyReport, EnergyRow, Time};
use service_kit::bus::Bus;

use crate::exit::Failure;
use crate::output::{self, cell};
use crate::shared_args::Format;

/// A replica that has lost its store first copies the whole ledger.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Period {
    /// When the period begins: a span ago such as 7d, or a date or time, in UTC unless it has a zone
    #[arg(long, visible_alias = "since", default_value = "24h", value_name = "WHEN", value_parser = moment)]
    from: Time,
    /// When it ends
    #[arg(long, visible_alias = "until", default_value = "0s", value_name = "WHEN", value_parser = moment)]
    to: Time,
    /// What each row is
    #[arg(long, default_value = "job", value_parser = ["job", "operator", "node"])]
    by: String,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    format: Format,
}

fn moment(text: &str) -> Result<Time, String> {
    let in_utc = || {
        text.parse::<jiff::civil::DateTime>().and_then(|it| jiff::tz::Offset::UTC.to_timestamp(it))
    };
    let written = text.parse().or_else(|_| in_utc()).map(Time);
    written.or_else(|_| parse_span(text).map(|ago| Time::now() - ago)).map_err(|_| {
        format!("{text:?} is not a span such as 7d, a date such as 2027-01-31, or a time such as 2027-01-31T22:00Z")
    })
}

pub async fn print(bus: &Bus, Period { from, to, by, csv, format }: Period) -> Result<()> {
    ensure!(from < to, "--from ({from}) is not before --to ({to})");
    let by: Breakdown = serde_json::from_value(by.into())?;
    let report: Option<EnergyReport> =
        bus.ask(&EnergyQuery { from, to, by, spans: 0 }, PATIENCE).await?;
    let report = report
        .context("no energy-accountant answered; see `tidegate status`")
        .map_err(Failure::NotRunning)?;
    match (format.json, csv) {
        (true, _) => output::json(&report),
        (_, true) => write_csv(&report.rows, std::io::stdout()),
        _ if report.rows.is_empty() => {
            output::line(format!("The ledger has nothing from {from} to {to}."))
        }
        _ => output::line(text(&report, by)),
    }
}

/// Four significant digits, however small.
fn figure(value: f64) -> String {
    let decimals = if value > 0.0 { (3.0 - value.log10().floor()).clamp(0.0, 9.0) } else { 0.0 };
    format!("{value:.0$}", decimals as usize)
}

fn text(report: &EnergyReport, by: Breakdown) -> String {
    let cells = |name: String, it: &Amounts| {
        let [cost, grams, per_million] =
            [it.cost, it.grams_co2e, it.joules_per_million_records].map(|it| cell(it.map(figure)));
        [name, figure(it.kwh), figure(it.base_kwh), cost, grams, per_million, it.basis.to_string()]
    };
    let name = |row: &EnergyRow| {
        let parts = [&row.job, &row.operator, &row.node].into_iter().flatten();
        parts.fold(row.cluster.clone(), |name, part| format!("{name}/{part}"))
    };
    let rows = report
        .rows
        .iter()
        .map(|row| cells(name(row), &row.amounts))
        .chain([cells("total".into(), &report.total)]);
    let header = [
        &format!("{by:?}").to_uppercase(),
        "KWH",
        "OF IT BASE",
        "COST",
        "G CO2E",
        "J PER MILLION RECORDS",
        "BASIS",
    ];
    let mut lines = vec![
        format!("From {} to {}\n", report.from, report.to),
        output::table(header, rows) + "\n",
    ];
    for it in &report.clusters {
        let saved = (it.saved_against_peak.kwh > 0.0).then(|| {
            format!(
                " Released nodes saved {} kWh (modelled), against the cluster at its peak size.",
                figure(it.saved_against_peak.kwh)
            )
        });
        lines.push(format!(
            "{}: the ledger covers {} of the period.{}",
            it.cluster,
            it.covered,
            saved.unwrap_or_default()
        ));
    }
    if report.total.cost.is_none() || report.total.grams_co2e.is_none() {
        lines.push(
            "For cost and carbon, set `price_per_kwh` and `grams_co2e_per_kwh` in [energy].".into(),
        );
    }
    lines.join("\n")
}

fn write_csv(rows: &[EnergyRow], mut to: impl std::io::Write) -> Result<()> {
    // A spreadsheet would run a name that begins like a formula.
    let inert = |name: &str| {
        if name.trim_start().starts_with(['=', '+', '-', '@']) {
            format!("'{name}")
        } else {
            name.into()
        }
    };
    // The csv crate's own error would hide a closed pipe, so it writes to memory.
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record([
        "cluster",
        "job",
        "operator",
        "node",
        "kwh",
        "base_kwh",
        "cost",
        "grams_co2e",
        "joules_per_million_records",
        "basis",
    ])?;
    for EnergyRow { cluster, job, operator, node, amounts: it } in rows {
        let names = [Some(cluster), job.as_ref(), operator.as_ref(), node.as_ref()]
            .map(|name| name.map(|it| inert(it)));
        let figures = [
            Some(it.kwh),
            Some(it.base_kwh),
            it.cost,
            it.grams_co2e,
            it.joules_per_million_records,
        ]
        .map(|it| it.map(|it| it.to_string()));
        csv.write_record(
            names
                .into_iter()
                .chain(figures)
                .map(Option::unwrap_or_default)
                .chain([it.basis.to_string()]),
        )?;
    }
    Ok(to.write_all(&csv.into_inner()?)?)
}

#[cfg(test)]
mod tests {
    use proto_schemas::Basis;

    use super::*;

    #[test]
    fn a_name_stays_text_in_a_spreadsheet() {
        let amounts = Amounts {
            kwh: 1.5,
            base_kwh: 1.0,
            cost: None,
            grams_co2e: None,
            joules_per_million_records: None,
            basis: Basis::Modelled,
        };
        let row = EnergyRow {
            cluster: "prod".into(),
            job: Some("=SUM(1,2)".into()),
            operator: None,
            node: None,
            amounts,
        };
        let mut written = Vec::new();
        write_csv(&[row], &mut written).unwrap();
        assert_eq!(
            String::from_utf8(written).unwrap().lines().nth(1),
            Some("prod,\"'=SUM(1,2)\",,,1.5,1,,,,modelled")
        );
    }

    #[test]
    fn a_moment_is_a_date_a_time_with_or_without_a_zone_or_a_span_ago() {
        let read = ["2027-01-31", "2027-01-31 00:00", "2027-01-31T01:00+01:00"]
            .map(|it| moment(it).unwrap().to_string());
        assert_eq!(read, ["2027-01-31 00:00:00Z"; 3]);
        assert!(moment("7d").unwrap() < moment("6d").unwrap() && moment("yesterday").is_err());
    }
}
