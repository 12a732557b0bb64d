//! Faults to put a compose stack through. Each must be reported, and recovered from unaided.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use proto_schemas::wire::Message;
use proto_schemas::{
    Advice, Command, Diagnosis, JournalEntry, NoChange, Order, Seconds, Snapshot, Time, Verdict,
};
use reqwest::Method;
use service_kit::bus::Bucket;
use testbed::eventually;
use tokio::time::timeout;

use crate::PATIENCE;
use crate::proxy::Moment;
use crate::stack::{Plan, Stack, docker};

/// The `ds2` baseline follows every move of this load, so most faults land in or near a change.
pub const RESTLESS: Plan = Plan {
    policy: "mode = 'auto'\nlag_objective = '6s'\nscaler = 'ds2'\nverify_for = '3s'\nrestarts_per_hour = 10000",
    load: "--schedule 60:10,160:10 --repeat 720 --enrich-ms 20 --count-ms 0.2 --keys 200 --checkpoint-seconds 3",
    replicas: 2,
    for_faults: true,
    clustered_with_tls: false,
    kafka: false,
};

/// A fault that names a service strikes the replica that has the job.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Killed(&'static str),
    Stopped(&'static str),
    PausedPastItsTtl(&'static str),
    StoreDeleted(&'static str),
    StoreCorrupt(&'static str),
    StoreDiskFull,
    BusDiskFull,
    BusKilled,
    JobManagerFailover,
    MessagesTwice,
    MessagesLate,
    MessagesUndecodable,
}

pub struct Outcome {
    /// From the fault's end until every service has handled a fresh measurement of the job.
    pub recovery: Seconds,
    /// For a replica that went away, until another one owned the job.
    pub handover: Option<Seconds>,
}

pub struct Saboteur<'a> {
    stack: &'a Stack,
    /// Messages from the start of the run, to be sent again late.
    old: (Snapshot, Diagnosis, Verdict),
}

impl<'a> Saboteur<'a> {
    pub async fn new(stack: &'a Stack) -> Result<Self> {
        let proposing = async || {
            let messages = latest(stack).await?;
            ensure!(matches!(messages.2.advice, Advice::Propose(_)), "nothing is proposed");
            Ok(messages)
        };
        Ok(Self { stack, old: eventually(PATIENCE, proposing).await? })
    }

    pub async fn strike(&self, fault: Fault) -> Result<Outcome> {
        // A replica that has just joined has seen nothing yet, so nothing would be a repeat to it.
        self.until_working(Time::now()).await?;
        let (stack, began) = (self.stack, Time::now());
        let (ended, report) = match fault {
            Fault::Killed(service) | Fault::Stopped(service) | Fault::PausedPastItsTtl(service) => {
                let outcome = self.remove_owner(fault, service).await?;
                return self.conclude(began, "has gone", outcome).await;
            }
            Fault::StoreDeleted(service) => {
                stack.shell("janitor", &format!("rm -r /stores/{service}/*/")).await?;
                (Time::now(), "it has been deleted")
            }
            Fault::StoreCorrupt(service) => {
                let owner = stack.owner(service).await?;
                let scribble =
                    "dd if=/dev/urandom of=$file bs=1k count=600 conv=notrunc 2>/dev/null";
                docker(&["stop", &owner]).await?;
                stack
                    .shell(
                        "janitor",
                        &format!("for file in /stores/{service}/*/db; do {scribble}; done"),
                    )
                    .await?;
                docker(&["start", &owner]).await?;
                (Time::now(), "is lost")
            }
            Fault::StoreDiskFull => (self.fill("/stores", "No space left").await?, "No space left"),
            Fault::BusDiskFull => (self.fill("/nats", "cannot write").await?, "cannot write"),
            Fault::BusKilled => {
                stack.crash(&stack.container("nats")?).await?;
                (Time::now(), "connection to NATS is lost")
            }
            Fault::JobManagerFailover => {
                let _held = stack.proxy.intercept(Method::PUT, Moment::After).await;
                stack.crash(&stack.container("demo-flink")?).await?;
                (Time::now(), "502 Bad Gateway")
            }
            Fault::MessagesTwice => {
                (self.resend(&latest(stack).await?, Time::now()).await?, "ignored a diagnosis")
            }
            Fault::MessagesLate => {
                (self.resend(&self.old, began + Seconds(-120.0)).await?, "ignored a snapshot")
            }
            Fault::MessagesUndecodable => (self.babble().await?, "cannot decode"),
        };
        let recovery = self.until_working(ended).await? - ended;
        self.conclude(began, report, Outcome { recovery, handover: None }).await
    }

    async fn conclude(&self, began: Time, report: &str, outcome: Outcome) -> Result<Outcome> {
        self.until_reported(began, report).await?;
        self.stack.until_whole().await?;
        Ok(outcome)
    }

    /// Recovery is counted from when the replica went, or for a paused one from when it woke.
    async fn remove_owner(&self, fault: Fault, service: &str) -> Result<Outcome> {
        let stack = self.stack;
        let owner_id = async || {
            let members = service_kit::Membership::of(&stack.bus, service).await?;
            anyhow::Ok(service_kit::owner(&members, &stack.target.key()).map(String::from))
        };
        let (before, container, went) =
            (owner_id().await?, stack.owner(service).await?, Time::now());
        let remove = async {
            match fault {
                Fault::Killed(_) => stack.crash(&container).await,
                Fault::Stopped(_) => docker(&["stop", &container]).await.map(drop),
                _ => docker(&["pause", &container]).await.map(drop),
            }
        };
        let moved = async || {
            ensure!(
                owner_id().await?.is_some_and(|now| Some(now) != before),
                "the job has not moved"
            );
            Ok(Time::now())
        };
        let ((), moved) = tokio::try_join!(remove, eventually(PATIENCE, moved))?;
        let mut working = self.until_working(moved).await? - went;
        match fault {
            Fault::Killed(_) => {}
            Fault::Stopped(_) => drop(docker(&["start", &container]).await?),
            _ => {
                docker(&["unpause", &container]).await?;
                let woke = Time::now();
                working = self.until_working(woke).await? - woke;
            }
        }
        Ok(Outcome { recovery: working, handover: Some(moved - went) })
    }

    /// Keeps a disk full until that is reported.
    async fn fill(&self, disk: &str, report: &str) -> Result<Time> {
        let began = Time::now();
        self.stack.shell("janitor", &format!("! cat /dev/zero >{disk}/ballast")).await?;
        self.until_reported(began, report).await?;
        self.stack.shell("janitor", &format!("rm {disk}/ballast")).await?;
        Ok(Time::now())
    }

    /// Also sends a command twice. At most the first may be obeyed, and only if it is fresh.
    async fn resend(
        &self,
        (snapshot, diagnosis, verdict): &(Snapshot, Diagnosis, Verdict),
        sent: Time,
    ) -> Result<Time> {
        let bus = &self.stack.bus;
        for _ in 0..2 {
            bus.publish(snapshot).await?;
            bus.publish(diagnosis).await?;
            bus.publish(verdict).await?;
        }
        let pause = self.brief_pause(sent);
        let obeyed = [bus.command(&pause).await?.accepted, bus.command(&pause).await?.accepted];
        ensure!(obeyed == [Time::now() - sent < Seconds(60.0), false], "obeyed: {obeyed:?}");
        Ok(Time::now())
    }

    /// A command that changes nothing to speak of, and has to be journalled.
    fn brief_pause(&self, sent: Time) -> Command {
        Command {
            target: Some(self.stack.target.clone()),
            order: Order::Pause { span: Some(Seconds(0.1)) },
            sent,
        }
    }

    async fn babble(&self) -> Result<Time> {
        let (nats, key) = (&self.stack.nats, self.stack.target.key());
        let options = async_nats::ConnectOptions::with_token(
            nats.token.as_ref().context("no token")?.expose().into(),
        );
        let client = options.connect(nats.url.as_ref().context("no url")?.expose()).await?;
        for filter in [
            Snapshot::filter,
            Diagnosis::filter,
            Verdict::filter,
            Command::filter,
            JournalEntry::filter,
        ] {
            client.publish(filter(&key).replace('*', "0"), vec![0x83, 0xc1, 0xff].into()).await?;
        }
        client.flush().await?;
        Ok(Time::now())
    }

    /// The time at which a measurement from after `since` has reached the scaler, and the
    /// controller journals again.
    async fn until_working(&self, since: Time) -> Result<Time> {
        let (bus, target) = (&self.stack.bus, &self.stack.target);
        let judged = async || {
            let verdict = bus.latest::<Verdict>(&target.key()).await?.context("no verdict")?;
            ensure!(
                verdict.at > since
                    && !matches!(verdict.advice, Advice::NoChange(NoChange::NoMetrics { .. })),
                "{verdict:?}"
            );
            Ok(())
        };
        eventually(PATIENCE, judged).await?;
        let answers = async || {
            let reply =
                timeout(Duration::from_secs(1), bus.command(&self.brief_pause(Time::now())))
                    .await??;
            ensure!(reply.accepted, "{}", reply.message);
            bus.put(Bucket::Learned, "probe", &()).await
        };
        eventually(PATIENCE, answers).await?;
        Ok(Time::now())
    }

    async fn until_reported(&self, since: Time, phrase: &str) -> Result<()> {
        let reported = async || {
            let logs = self.stack.logs(since).await?;
            let lines: Vec<_> = logs.lines().collect();
            ensure!(
                logs.contains(phrase),
                "{phrase:?} is not logged:\n{}",
                lines[lines.len().saturating_sub(15)..].join("\n")
            );
            Ok(())
        };
        eventually(PATIENCE, reported).await
    }
}

async fn latest(stack: &Stack) -> Result<(Snapshot, Diagnosis, Verdict)> {
    let (bus, key) = (&stack.bus, stack.target.key());
    let all = async || {
        let (snapshot, diagnosis, verdict) =
            tokio::try_join!(bus.latest(&key), bus.latest(&key), bus.latest(&key))?;
        Ok((
            snapshot.context("no snapshot")?,
            diagnosis.context("no diagnosis")?,
            verdict.context("no verdict")?,
        ))
    };
    eventually(PATIENCE, all).await
}
