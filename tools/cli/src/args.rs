//! The command line.

use std::path::PathBuf;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use config::{Override, Sources, parse_span};
use proto_schemas::Seconds;

use crate::serve::Service;
use crate::shared_args::{Format, examples};
use crate::simulate::Simulation;

const FIRST_STEPS: &str = examples!(
    "tidegate doctor --flink http://flink:8081",
    "tidegate up --flink http://flink:8081 --lag-objective 60s",
    "tidegate status --watch"
);

/// An autopilot for stream processing: it finds out why a job is behind or wasteful, and fixes it.
#[derive(Parser)]
#[command(name = "tidegate", version, after_help = format!("{FIRST_STEPS}\n\n{}", crate::exit::HELP))]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
    /// A TOML file of settings [env: TIDEGATE_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A NATS server with JetStream, in place of the one that `up` starts
    #[arg(long, global = true, value_name = "URL")]
    nats: Option<String>,
    /// Where state is kept [default: ~/.local/share/tidegate]
    #[arg(long, global = true, value_name = "DIR")]
    data_dir: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run every service in this process, and serve the console
    #[command(after_help = examples!("tidegate up --flink http://flink:8081", "tidegate up --flink http://flink:8081 --mode approve --lag-objective 10s", "tidegate up --config tidegate.toml"))]
    Up(Running),
    /// Run one service
    #[command(after_help = examples!("tidegate serve scaler --nats nats://nats:4222 --config tidegate.toml"))]
    Serve {
        service: Service,
        #[command(flatten)]
        running: Running,
    },
    /// Succeed if the process at the configured `listen` address is healthy
    #[command(hide = true)]
    Healthy,
    /// Show each job's lag, cause and pending advice, and each Kafka broker's tiers
    #[command(after_help = examples!("tidegate status --watch", "tidegate status --json | jq '.jobs[] | {target, health, lag}'"))]
    Status {
        /// Show it again every 2 s; with --json, one object a line
        #[arg(long)]
        watch: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Say what is wrong with a job, what to do about it, and what that should achieve
    #[command(after_help = examples!("tidegate explain orders", "tidegate explain prod/@nodes", "tidegate explain events/broker-1"))]
    Explain {
        /// A job, a broker or @nodes, as NAME or CLUSTER/NAME; or a Kafka topic or partition
        target: String,
        #[command(flatten)]
        format: Format,
    },
    /// Show the journal of changes and pauses
    #[command(after_help = examples!("tidegate history orders --follow"))]
    History(crate::history::Query),
    /// Report the energy, cost and carbon of a period
    #[command(after_help = examples!("tidegate energy --from 7d --by operator", "tidegate energy --from 2027-01-01 --to 2027-02-01 --csv"))]
    Energy(crate::energy::Period),
    /// Let a proposed change go ahead
    #[command(after_help = examples!("tidegate approve eace598811"))]
    Approve {
        /// As `status` shows it
        id: String,
    },
    /// Turn down a proposed change, and hold back others with its purpose for `stand_back`
    #[command(after_help = examples!("tidegate reject eace598811"))]
    Reject {
        /// As `status` shows it
        id: String,
    },
    /// Undo a target's latest change or cancel its moves, and pause the target
    #[command(after_help = examples!("tidegate revert eace598811"))]
    Revert {
        /// As `history` shows it
        id: String,
    },
    /// Stop new changes to one job, or to all; a change in flight finishes
    #[command(after_help = examples!("tidegate pause orders --for 2h", "tidegate pause"))]
    Pause {
        target: Option<String>,
        /// Resume after this long, such as 2h
        #[arg(long = "for", value_name = "SPAN", value_parser = parse_pause)]
        span: Option<Seconds>,
    },
    /// End the pause of one job, or the pause of all
    #[command(after_help = examples!("tidegate resume orders", "tidegate resume"))]
    Resume { target: Option<String> },
    /// Check that clusters and jobs can be changed safely and in time, and print the settings to change
    #[command(after_help = examples!("tidegate doctor --flink http://flink:8081 --lag-objective 10s", "tidegate doctor --kafka broker:9092"))]
    Doctor {
        #[command(flatten)]
        watching: Watching,
        #[command(flatten)]
        format: Format,
    },
    /// Compare Tidegate's policies with their baselines on recorded input
    #[command(subcommand)]
    #[command(after_help = examples!("tidegate simulate placement word-count"))]
    Simulate(Simulation),
    /// Print a shell's completions
    #[command(after_help = examples!("source <(tidegate completions bash)", "tidegate completions zsh > ~/.zfunc/_tidegate"))]
    Completions { shell: Shell },
}

#[derive(clap::Args)]
pub struct Watching {
    /// A Flink cluster's REST address; repeat it for more clusters
    #[arg(long, value_name = "URL")]
    flink: Vec<String>,
    /// A Kafka cluster's brokers, as HOST:PORT or several with commas
    #[arg(long, value_name = "ADDR")]
    kafka: Option<String>,
    /// A Storm cluster on the bus, by its `tidegate.cluster`
    #[arg(long, value_name = "NAME")]
    storm: Option<String>,
    /// How far behind a job may be [default: 60s]
    #[arg(long, value_name = "SPAN")]
    lag_objective: Option<String>,
}

#[derive(clap::Args)]
pub struct Running {
    #[command(flatten)]
    watching: Watching,
    /// Also watch the Spark Streaming applications that join the bus
    #[arg(long)]
    spark: bool,
    /// How much Tidegate may do [default: advise]
    #[arg(long, value_parser = ["advise", "approve", "auto"])]
    mode: Option<String>,
    /// Where the console and /healthz answer [default for the console: 127.0.0.1:8790]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
}

impl Args {
    pub fn sources(&self) -> Sources {
        let (watching, running) = match &self.command {
            Command::Up(running) | Command::Serve { running, .. } => {
                (Some(&running.watching), Some(running))
            }
            Command::Doctor { watching, .. } => (Some(watching), None),
            _ => (None, None),
        };
        let flags = [
            ("nats", self.nats.clone()),
            ("data-dir", self.data_dir.clone()),
            ("flink", watching.filter(|it| !it.flink.is_empty()).map(|it| it.flink.join(","))),
            ("kafka", watching.and_then(|it| it.kafka.clone())),
            ("storm", watching.and_then(|it| it.storm.clone())),
            ("lag-objective", watching.and_then(|it| it.lag_objective.clone())),
            ("mode", running.and_then(|it| it.mode.clone())),
            ("spark", running.filter(|it| it.spark).map(|_| "true".into())),
            ("listen", running.and_then(|it| it.listen.clone())),
        ];
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.to_string_lossy().into_owned()))
        });
        let variables = Override::variables(&Vec::from_iter(variables)).into_iter();
        let flags =
            flags.into_iter().filter_map(|(name, value)| Some(Override::flag(name, &value?)));
        let from_variable =
            std::env::var_os("TIDEGATE_CONFIG").filter(|path| !path.is_empty()).map(PathBuf::from);
        Sources {
            file: self.config.clone().or(from_variable),
            overrides: variables.chain(flags).collect(),
        }
    }
}

/// A pause of no length would only end the one that it replaces.
fn parse_pause(text: &str) -> Result<Seconds, String> {
    let span = Some(parse_span(text)?).filter(|span| *span > Seconds::ZERO);
    span.ok_or("a pause must last longer than that; `tidegate resume` ends one".into())
}

pub fn completions(shell: Shell) -> Result<String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "tidegate", &mut script);
    Ok(String::from_utf8(script)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_examples(command: &clap::Command) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples = Vec::from_iter(help.lines().filter(|it| it.starts_with("  tidegate ")));
        assert!(!examples.is_empty(), "{} has no example", command.get_name());
        for example in examples {
            let words = example.split_whitespace().take_while(|word| !["|", ">"].contains(word));
            assert!(Args::try_parse_from(words).is_ok(), "{example}");
        }
        command.get_subcommands().filter(|it| !it.is_hide_set()).for_each(check_examples);
    }

    #[test]
    fn every_command_has_examples_that_parse() {
        check_examples(&Args::command());
    }

    #[test]
    fn a_pause_of_no_length_is_malformed() {
        let parses = |span| Args::try_parse_from(["tidegate", "pause", "--for", span]).is_ok();
        assert_eq!(["0s", "1s"].map(parses), [false, true]);
    }
}
