//! The `tidegate` command.

mod args;
mod brokers;
mod doctor;
mod energy;
mod engines;
mod exit;
mod explain;
mod health;
mod history;
mod hot_keys;
mod nodes;
mod orders;
mod outlook;
mod output;
mod plans;
mod reload;
mod serve;
mod shared_args;
mod simulate;
mod status;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use args::{Args, Command};
use clap::Parser;
use config::Config;
use service_kit::bus::Bus;
use service_kit::local_nats::LocalNats;

#[tokio::main]
async fn main() -> ExitCode {
    match run(Args::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            exit::code(&error)
        }
    }
}

async fn run(args: Args) -> Result<()> {
    // These commands need no settings, so they work even if the settings are wrong.
    match args.command {
        Command::Simulate(simulation) => return simulate::run(simulation),
        Command::Completions { shell } => return output::line(args::completions(shell)?),
        _ => {}
    }
    let sources = args.sources();
    let config = sources.load()?;
    let bus = async || connect(&config).await.map_err(exit::Failure::NotRunning);
    match args.command {
        Command::Up(_) => serve::up(sources, config).await,
        Command::Serve { service, .. } => serve::one(sources, config, service).await,
        Command::Simulate(_) | Command::Completions { .. } => unreachable!("it has returned above"),
        Command::Healthy => health::ask(config.listen).await,
        Command::Status { watch: false, format } => status::print(&bus().await?, format).await,
        Command::Status { format, .. } => status::watch(&bus().await?, format).await,
        Command::Explain { target, format } => explain::print(&bus().await?, &target, format).await,
        Command::History(query) => history::print(&bus().await?, query).await,
        Command::Energy(period) => energy::print(&bus().await?, period).await,
        Command::Approve { id } => orders::approve(&bus().await?, id).await,
        Command::Reject { id } => orders::reject(&bus().await?, id).await,
        Command::Revert { id } => orders::revert(&bus().await?, id).await,
        Command::Pause { target, span } => orders::pause(&bus().await?, target, span).await,
        Command::Resume { target } => orders::resume(&bus().await?, target).await,
        Command::Doctor { format, .. } => match doctor::from_clusters(&config).await? {
            Some(findings) => doctor::print(findings, format),
            None => doctor::print(doctor::from_bus(&bus().await?, &config).await?, format),
        },
    }
}

/// The bus that the settings name, or else the one that `tidegate up` runs for the data folder.
async fn connect(config: &Config) -> Result<Bus> {
    match config.nats.url {
        Some(_) => Bus::connect(&config.nats, Duration::ZERO).await,
        None => Bus::connect(&LocalNats::address(&config.data_dir)?, Duration::ZERO).await,
    }
}
