//! The `threshold` policy on a real Flink job, in the place of Apache's standalone autoscaler. Like
//! that one, it sees only the backlog at the sources, and triggers no checkpoint.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result};
use config::{self, Override};
use dataflow::Graph;
use proto_schemas::{Instances, Job, Metrics, Ratio, RecordsPerSec, Routing, Sizes, Time, Window};
use simulator::apache::{Measured, Rules, Vertex};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Peer {
    /// A 30 s window, 10 s of stabilisation, a 5 s loop, and the busiest instance's busy time
    Tuned,
    /// A 10 s window, 5 s of stabilisation, a 2 s loop, mean busy time, and no cap on a scale-down
    Fastest,
}

/// One vertex's means over the windows that are held.
struct Means {
    input: f64,
    output: f64,
    busy: f64,
    growth: f64,
    backlog: f64,
}

impl Peer {
    fn rules(self) -> Rules {
        let both = Rules { scale_down_delay: 30.0, catch_up: 60.0, restart: 5.0, ..Rules::DEFAULT };
        match self {
            Self::Tuned => Rules { window: 30.0, stabilisation: 10.0, ..both },
            Self::Fastest => Rules { window: 10.0, stabilisation: 5.0, least_kept: 0.0, ..both },
        }
    }

    pub async fn control_until<T>(
        self,
        url: &str,
        run_id: &str,
        end: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        tokio::select! {
            ended = end => ended,
            Err(error) = self.control(url, run_id) => Err(error),
        }
    }

    async fn control(self, url: &str, run_id: &str) -> Result<Infallible> {
        let config = config::load(None, &[Override::flag("flink", url)])?;
        let client = flink::Client::new(config.clusters.values().next().context("no cluster")?)?;
        let (settings, jobs) = (client.settings().await?, client.jobs().await?);
        let listing = jobs.iter().find(|it| it.run_id == run_id).context("no such job")?;
        let mut watch = flink::JobWatch::new(client.clone(), run_id.into());
        let (rules, mut windows, mut vertices, mut incarnation) =
            (self.rules(), VecDeque::new(), Vec::new(), 0);
        let every = if self == Self::Tuned { 5000 } else { 2000 };
        loop {
            // One loop serves all of a cluster's jobs.
            let wait = every - Time::now().millis().unsigned_abs() % every;
            tokio::time::sleep(Duration::from_millis(wait)).await;
            let (job, Metrics::Measured(window)) = watch.observe(listing, &settings).await else {
                continue;
            };
            if std::mem::replace(&mut incarnation, job.run.incarnation) != job.run.incarnation {
                windows.clear();
            }
            // A window that is mostly past the stabilisation counts.
            if job.run.up_for.0 - window.length.0 / 2.0 < rules.stabilisation {
                continue;
            }
            let slack = window.length.0 / 2.0;
            windows.push_back(window);
            if span(&windows) + slack < rules.window {
                continue;
            }
            vertices.resize(job.operators.len(), Vertex::default());
            if let Some(sizes) = self.decide(&job, &windows, &mut vertices) {
                client.resize(run_id, &sizes).await?;
                eprintln!("{}: {self:?} asked to rescale {}", Time::now(), listing.name);
                vertices.clear();
            }
            windows.pop_front();
        }
    }

    fn decide(
        self,
        job: &Job,
        windows: &VecDeque<Window>,
        vertices: &mut [Vertex],
    ) -> Option<Sizes> {
        let (rules, graph) = (self.rules(), Graph::new(job)?);
        let means = Vec::from_iter((0..vertices.len()).map(|at| self.means(windows, at)));
        let ratios = Vec::from_iter(job.edges.iter().map(|edge| {
            // Apache's goes by the receiver's count, which hides a rise until the buffers are full.
            // The workloads' small records take long to fill them, so here the sender's goes first.
            let has_branches = graph.outputs(edge.from).count() > 1;
            let is_only_input = graph.inputs(edge.to).count() == 1;
            let by_receiver = has_branches && is_only_input;
            let sent = if by_receiver { means[edge.to].input } else { means[edge.from].output };
            Some(Ratio(sent / means[edge.from].input)).filter(|it| it.0.is_finite())
        }));
        let arrivals = graph
            .demand(|at| RecordsPerSec((means[at].input + means[at].growth).max(0.0)), &ratios);
        let backlogs = graph.demand(|at| RecordsPerSec(means[at].backlog), &ratios);
        let behind = means.iter().any(|it| it.backlog > rules.backlog_lag * it.input);
        let (mut sizes, mut out_of_band) = (job.sizes(), false);
        for (at, (operator, vertex)) in job.operators.iter().zip(vertices).enumerate() {
            let is_keyed = graph.inputs(at).any(|(_, edge)| edge.routing == Routing::Keyed);
            let is_idle = means[at].input == 0.0 || means[at].busy <= 0.0;
            let measured = Measured {
                now: Time::now().millis() as f64 / 1000.0,
                slots: operator.parallelism,
                rate: if is_idle {
                    f64::INFINITY
                } else {
                    means[at].input / means[at].busy / f64::from(operator.parallelism)
                },
                arrival: arrivals[at].0,
                backlog: backlogs[at].0,
                behind,
                units: operator.partitions.or(is_keyed.then_some(operator.max_parallelism)),
            };
            if let Some(wanted) = vertex.recommend(&rules, &measured) {
                sizes.insert(operator.id.clone(), wanted.slots.min(operator.max_parallelism));
                out_of_band |= wanted.out_of_band;
            }
        }
        out_of_band.then_some(sizes)
    }

    fn means(self, windows: &VecDeque<Window>, operator: usize) -> Means {
        let mean = |value: &dyn Fn(&Instances) -> f64| {
            windows.iter().map(|it| value(&it.operators[operator]) * it.length.0).sum::<f64>()
                / span(windows)
        };
        let count = windows[0].operators[operator].input.len();
        let busy = (0..count).map(|at| mean(&|it| it.busy.as_ref().map_or(0.0, |busy| busy[at].0)));
        let backlogs =
            |it: &Instances| Vec::from_iter(it.backlog.iter().flatten().flatten().copied());
        let latest = &windows[windows.len() - 1].operators[operator];
        Means {
            input: mean(&|it| it.input.iter().map(|rate| rate.0).sum()),
            output: mean(&|it| it.output.iter().map(|rate| rate.0).sum()),
            busy: if self == Self::Tuned {
                busy.fold(0.0, f64::max)
            } else {
                busy.sum::<f64>() / count as f64
            },
            growth: mean(&|it| backlogs(it).iter().map(|backlog| backlog.growth.0).sum()),
            backlog: backlogs(latest).iter().map(|it| it.records as f64).sum(),
        }
    }
}

fn span(windows: &VecDeque<Window>) -> f64 {
    windows.iter().map(|it| it.length.0).sum()
}
