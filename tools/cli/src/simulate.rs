//! `tidegate simulate`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Subcommand, value_parser};
use config::{parse_size, parse_span};
use indicatif::ProgressBar;
use proto_schemas::{Bytes, Seconds};
use simulator::placement;
use simulator::scaling::{self, Contender, Scenario, Score, Settings, Trace};
use simulator::skew::{self, Keys, Shape};
use simulator::tiering::{self, Accesses, Disks};

use crate::output;
use crate::shared_args::{Format, examples};

#[derive(Subcommand)]
pub enum Simulation {
    /// Compare scaling policies on a recorded arrival rate
    #[command(after_help = examples!("tidegate simulate scaling rates.csv --peak-slots 60 --restart 30s --warm-up 7d"))]
    Scaling(Backtest),
    /// Compare ways to route a stream of keys
    #[command(after_help = examples!("tidegate simulate skew keys.txt --parallelism 64 --senders 4"))]
    Skew {
        /// A file with one key on each line
        keys: PathBuf,
        /// The instances that receive the keys
        #[arg(long, default_value_t = 64, value_parser = value_parser!(u32).range(1..=32_768))]
        parallelism: u32,
        /// The instances that send them, taking the lines in turn
        #[arg(long, default_value_t = 4, value_parser = value_parser!(u32).range(1..=1024))]
        senders: u32,
        /// Records a second; the partitioner looks once a second
        #[arg(long, default_value_t = 4000, value_parser = value_parser!(u32).range(100..))]
        rate: u32,
        #[command(flatten)]
        format: Format,
    },
    /// Compare ways to place a topology's executors on nodes
    #[command(after_help = examples!("tidegate simulate placement word-count --nodes 16 --load 0.6"))]
    Placement {
        /// word-count, sol, rolling-sort, rolling-count, or a file from `explain @nodes --json`
        topology: String,
        /// The nodes of a built-in topology's cluster
        #[arg(long, default_value_t = 16, value_parser = value_parser!(u32).range(1..=1000))]
        nodes: u32,
        /// The share of those nodes' CPU that it uses
        #[arg(long, default_value_t = 0.6)]
        load: f64,
        /// Each node's link [default: 100Mb/s for a built-in topology, or else 1Gb/s]
        #[arg(long, value_name = "RATE", value_parser = config::parse_rate)]
        link: Option<proto_schemas::BytesPerSec>,
        #[command(flatten)]
        format: Format,
    },
    /// Compare ways to choose the partitions that are on SSD
    #[command(after_help = examples!("tidegate simulate tiering access.csv --ssd-share 0.2 --round 60s"))]
    Tiering {
        /// A CSV file of times, partitions and bytes
        accesses: PathBuf,
        /// The share of the partitions that the SSD holds
        #[arg(long, default_value_t = 0.2)]
        ssd_share: f64,
        /// The time between decisions; a move takes effect in the next round
        #[arg(long, default_value = "60s", value_name = "SPAN", value_parser = parse_span)]
        round: Seconds,
        /// What each move copies
        #[arg(long, default_value = "1MiB", value_name = "SIZE", value_parser = parse_size)]
        partition_size: Bytes,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(clap::Args)]
pub struct Backtest {
    /// A CSV file of times and rates
    rates: PathBuf,
    /// The slots that the highest rate keeps fully busy
    #[arg(long, default_value_t = 60, value_parser = value_parser!(u32).range(1..=8192))]
    peak_slots: u32,
    /// How long the job stops for a rescale
    #[arg(long, default_value = "30s", value_name = "SPAN", value_parser = parse_span)]
    restart: Seconds,
    /// How long a record may wait
    #[arg(long, default_value = "60s", value_name = "SPAN", value_parser = parse_span)]
    lag_objective: Seconds,
    /// How much of the start is run and not scored
    #[arg(long, default_value = "0s", value_name = "SPAN", value_parser = parse_span)]
    warm_up: Seconds,
    /// Only these policies [default: all]
    #[arg(long, value_delimiter = ',', value_parser = contender())]
    policy: Vec<Contender>,
    /// Also draw load, slots and lag to this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

fn contender() -> impl TypedValueParser<Value = Contender> {
    let named =
        |name: String| Contender::ALL.into_iter().find(|it| it.name() == name).ok_or("unknown");
    PossibleValuesParser::new(Contender::ALL.map(Contender::name)).try_map(named)
}

pub fn run(simulation: Simulation) -> Result<()> {
    match simulation {
        Simulation::Scaling(arguments) => backtest(arguments),
        Simulation::Skew { keys, parallelism, senders, rate, format } => {
            route(&Keys::read(&keys)?, Shape { parallelism, senders, rate }, format)
        }
        Simulation::Placement { topology, nodes, load, link, format } => place(
            placement::compare(&placement::Cluster::named(&topology, nodes, load, link)?)?,
            format,
        ),
        Simulation::Tiering { accesses, ssd_share, round, partition_size, format } => tier(
            &Disks::new(&Accesses::read(&accesses)?, ssd_share, round, partition_size)?,
            format,
        ),
    }
}

fn backtest(arguments: Backtest) -> Result<()> {
    let Backtest { peak_slots, restart, lag_objective: objective, warm_up, .. } = arguments;
    let settings = Settings { peak_slots, restart, objective, warm_up };
    let scenario = &Scenario::new(&Trace::read(&arguments.rates)?, settings)?;
    let mut contenders = Contender::ALL.to_vec();
    contenders.retain(|it| arguments.policy.is_empty() || arguments.policy.contains(it));
    let bar = &ProgressBar::new(100 * contenders.len() as u64);
    let scores = std::thread::scope(|threads| {
        let start = |it: Contender| threads.spawn(move || (it, scenario.run(it, || bar.inc(1))));
        let running: Vec<_> = contenders.into_iter().map(start).collect();
        running
            .into_iter()
            .map(|it| it.join().ok().context("a policy failed"))
            .collect::<Result<Vec<_>>>()
    })?;
    bar.finish_and_clear();
    print_backtest(scenario, &scores, arguments.format)?;
    let Some(path) = arguments.chart else { return Ok(()) };
    std::fs::write(&path, scaling::chart(scenario, &scores)?)
        .with_context(|| format!("cannot write {}", path.display()))
}

fn print_backtest(
    scenario: &Scenario,
    scores: &[(Contender, Score)],
    format: Format,
) -> Result<()> {
    if format.json {
        return output::json(&BTreeMap::from_iter(
            scores.iter().map(|(it, score)| (it.name(), score)),
        ));
    }
    let oracle = scores.iter().find(|(it, _)| *it == Contender::Oracle).map(|it| it.1.slot_hours);
    let row = |(contender, score): &(Contender, Score)| {
        [
            contender.name().into(),
            format!("{:.1}", score.slot_hours),
            output::cell(oracle.map(|oracle| format!("{:.2}", score.slot_hours / oracle))),
            format!("{:.3}%", 100.0 * score.late_share),
            score.rescales.to_string(),
            format!("{:.1}", f64::from(score.rescales) * 86_400.0 / scenario.scored().0),
        ]
    };
    let header = ["POLICY", "SLOT-HOURS", "× ORACLE", "LATE RECORDS", "RESCALES", "A DAY"];
    output::line(output::table(header, scores.iter().map(row)))
}

fn route(keys: &Keys, shape: Shape, format: Format) -> Result<()> {
    let scores = skew::METHODS
        .map(|method| (wording::method_name(method), skew::simulate(keys, method, shape)));
    if format.json {
        return output::json(&BTreeMap::from(scores));
    }
    let rows = scores.map(|(name, score)| {
        let figures = [score.imbalance, score.state_copies].map(|figure| format!("{figure:.3}"));
        let [imbalance, copies] = figures;
        [name.into(), imbalance, copies, score.routings.to_string()]
    });
    output::line(output::table(["POLICY", "BUSIEST / MEAN", "COPIES PER KEY", "ROUTINGS"], rows))
}

fn tier(disks: &Disks, format: Format) -> Result<()> {
    let bar = ProgressBar::new((disks.rounds * tiering::POLICIES.len()) as u64);
    let scores = tiering::POLICIES.map(|(name, policy)| (name, disks.run(policy, || bar.inc(1))));
    bar.finish_and_clear();
    if format.json {
        return output::json(&BTreeMap::from(scores));
    }
    let rows = scores.map(|(name, score)| {
        [name.into(), format!("{:.1}%", 100.0 * score.ssd_traffic_share), score.moves.to_string()]
    });
    output::line(output::table(["POLICY", "TRAFFIC FROM SSD", "MOVES"], rows))
}

fn place(scores: [(&str, placement::Score); 4], format: Format) -> Result<()> {
    if format.json {
        return output::json(&BTreeMap::from(scores));
    }
    let rows = scores.map(|(name, it)| {
        let limits = if it.within_limits { "kept" } else { "broken" };
        [
            name.into(),
            it.nodes.to_string(),
            it.watts.to_string(),
            it.cross_node_bytes_per_sec.to_string(),
            it.moves.to_string(),
            limits.into(),
        ]
    });
    output::line(output::table(
        ["POLICY", "NODES", "MODELLED POWER", "BETWEEN NODES", "MOVES", "LIMITS"],
        rows,
    ))
}
