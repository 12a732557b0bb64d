//! `make bench-placement`: the placers in simulation, the time to plan, and the placers on real Storm.

mod real;

use std::time::Instant;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use config::Energy;
use simulator::placement::{SHAPES, compare, generate};

#[derive(Parser)]
struct Args {
    #[arg(long, value_delimiter = ',', default_value = "simulation,planning,storm")]
    parts: Vec<Part>,
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "word-count,sol,rolling-sort,rolling-count"
    )]
    topologies: Vec<String>,
}

#[derive(Clone, ValueEnum)]
enum Part {
    Simulation,
    Planning,
    Storm,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    for part in args.parts {
        match part {
            Part::Simulation => simulate()?,
            Part::Planning => time_planning()?,
            Part::Storm => tokio::select! {
                result = real::compare(&args.topologies) => result?,
                _ = tokio::signal::ctrl_c() => anyhow::bail!("interrupted"),
            },
        }
        println!();
    }
    Ok(())
}

fn simulate() -> Result<()> {
    println!(
        "topology | load | default | erdm | round-robin | lower-bound (nodes, modelled power, traffic)"
    );
    for (shape, load) in SHAPES.iter().flat_map(|shape| [(shape, 0.3), (shape, 0.6)]) {
        let scores = compare(&generate(shape, 16, load, 1))?;
        let cells = scores
            .map(|(_, it)| format!("{}, {}, {}", it.nodes, it.watts, it.cross_node_bytes_per_sec));
        println!("{} | {load} | {}", shape.name, cells.join(" | "));
    }
    Ok(())
}

fn time_planning() -> Result<()> {
    println!(
        "topology on 500 nodes | load | executors | flows | nodes, and the bound | three plans, ms"
    );
    let energy = Energy::default();
    for (shape, load) in SHAPES.iter().flat_map(|shape| [(shape, 0.3), (shape, 0.6)]) {
        let cluster = generate(shape, 500, load, 1);
        let (mut times, mut line) = (Vec::new(), String::new());
        for _ in 0..3 {
            let began = Instant::now();
            let problem = cluster.problem(&energy)?;
            let plan = placer::place(&problem).context("nothing fits")?;
            times.push(began.elapsed().as_millis());
            let (nodes, bound) = (problem.footprint(&plan).nodes, problem.lower_bound().nodes);
            line =
                format!("{} | {} | {nodes}, {bound}", plan.len(), problem.layout.flows.rate.len());
        }
        println!("{} | {load} | {line} | {times:?}", shape.name);
    }
    Ok(())
}
