//! The replies about one job.

use super::Job;
use super::layout::{Size, id, list, node_id};

const CHECKPOINT_MILLIS: i64 = 10_000;
const PARTITIONS_PER_READER: u32 = 4;
const SOURCE: &str = "Source__arrivals";
const SPLIT_METRICS: [&str; 7] = [
    "currentWatermark",
    "activeTimeMsPerSecond",
    "idleTimeMsPerSecond",
    "pausedTimeMsPerSecond",
    "accumulatedActiveTimeMs",
    "accumulatedIdleTimeMs",
    "accumulatedPausedTimeMs",
];
const QUARTILES: &str = r#"{"p25":125916,"min":125916,"avg":125924,"median":125916,"max":125937,"sum":2014784,"p95":125937,"p75":125937}"#;
const PERCENTILES: &str = r#"{"min":2418,"max":213767,"avg":141837,"p50":172457.5,"p90":213372.2,"p95":213751.25,"p99":213767.0,"p999":213767.0}"#;

pub fn about(job: &Job, size: Size, path: &[&str], query: &str, now: i64) -> Option<String> {
    let operator =
        |id: &str| usize::from_str_radix(id.get(..8)?, 16).ok().filter(|it| *it < job.sizes.len());
    Some(match path {
        [] => details(job, now),
        ["vertices", id] => vertex(job, size, operator(id)?, now),
        ["vertices", _, "subtasks", "metrics"] if query.contains("Watermark") => {
            format!(r#"[{{"id":"currentInputWatermark","min":{now}.0,"sum":{now}.0}}]"#)
        }
        ["vertices", _, "subtasks", "metrics"] => source_metric_names(job),
        ["vertices", _, "metrics"] => source_metrics(job, query.strip_prefix("get=")?),
        ["checkpoints"] => checkpoints(job, now),
        ["checkpoints", "config"] => {
            format!(r#"{{"interval":{CHECKPOINT_MILLIS},"unaligned_checkpoints":false}}"#)
        }
        ["exceptions"] => r#"{"exceptionHistory":{"entries":[],"truncated":false}}"#.into(),
        ["config"] => format!(
            r#"{{"jid":"{}","name":"job-{}","execution-config":{{"restart-strategy":"Cluster level default restart strategy","job-parallelism":1,"object-reuse-mode":false,"user-config":{{}}}}}}"#,
            id(job.number),
            job.number
        ),
        ["resource-requirements"] => {
            let bounds = |(at, size)| {
                format!(r#""{}":{{"parallelism":{{"lowerBound":1,"upperBound":{size}}}}}"#, id(at))
            };
            format!("{{{}}}", list(job.requested.iter().enumerate().map(bounds)))
        }
        _ => return None,
    })
}

fn name(operator: usize) -> String {
    if operator == 0 { "Source: arrivals".into() } else { format!("step-{operator}") }
}

/// Flink's default for the job's first parallelism.
fn key_groups(job: &Job) -> u32 {
    (job.width * 3 / 2).next_power_of_two().max(128)
}

fn states(running: usize) -> String {
    format!(
        r#"{{"CANCELED":0,"FINISHED":0,"FAILED":0,"DEPLOYING":0,"RUNNING":{running},"RECONCILING":0,"INITIALIZING":0,"CREATED":0,"SCHEDULED":0,"CANCELING":0}}"#
    )
}

/// Of `instances` of the operator together.
fn io(job: &Job, operator: usize, instances: u32) -> String {
    let counters = job.instance(operator);
    let [records, busy, idle, backpressured] =
        counters.unwrap_or_default().map(|it| (it * f64::from(instances)) as i64);
    let (complete, bytes) = (counters.is_some(), records * 200);
    format!(
        r#"{{"read-bytes":{bytes},"read-bytes-complete":{complete},"write-bytes":{bytes},"write-bytes-complete":{complete},"read-records":{records},"read-records-complete":{complete},"write-records":{records},"write-records-complete":{complete},"accumulated-backpressured-time":{backpressured},"accumulated-idle-time":{idle},"accumulated-busy-time":{busy}.0}}"#
    )
}

fn details(job: &Job, now: i64) -> String {
    let (jid, number, began, up) = (id(job.number), job.number, job.submitted, job.up_since);
    let vertex = |(at, &size): (usize, &u32)| {
        format!(
            r#"{{"id":"{}","slotSharingGroupId":"{jid}","name":"{}","maxParallelism":{},"parallelism":{size},"status":"RUNNING","start-time":{up},"end-time":-1,"duration":{},"tasks":{},"metrics":{}}}"#,
            id(at),
            name(at),
            key_groups(job),
            now - up,
            states(size as usize),
            io(job, at, size)
        )
    };
    let node = |(at, size): (usize, &u32)| {
        let strategy = if at % 2 == 1 { "HASH" } else { "REBALANCE" };
        let input = |from| {
            format!(
                r#","inputs":[{{"id":"{}","num":0,"exchange":"pipelined_bounded","ship_strategy":"{strategy}"}}]"#,
                id(from)
            )
        };
        format!(
            r#"{{"id":"{}","operator":"","parallelism":{size},"operator_strategy":"","description":"{}<br/>","optimizer_properties":{{}}{}}}"#,
            id(at),
            name(at),
            at.checked_sub(1).map(input).unwrap_or_default()
        )
    };
    format!(
        r#"{{"jid":"{jid}","name":"job-{number}","isStoppable":false,"state":"{}","job-type":"STREAMING","start-time":{began},"end-time":-1,"duration":{},"maxParallelism":-1,"now":{now},"timestamps":{{"RESTARTING":0,"INITIALIZING":{began},"CREATED":{up},"CANCELLING":0,"SUSPENDED":0,"FAILED":0,"RUNNING":{up},"CANCELED":0,"RECONCILING":0,"FINISHED":0,"FAILING":0}},"vertices":[{}],"status-counts":{},"plan":{{"jid":"{jid}","name":"job-{number}","type":"STREAMING","nodes":[{}]}},"pending-operators":0}}"#,
        if now < up { "RESTARTING" } else { "RUNNING" },
        now - began,
        list(job.sizes.iter().enumerate().map(vertex)),
        states(job.sizes.len()),
        list(job.sizes.iter().enumerate().map(node))
    )
}

fn each(names: &[&str], value: &str) -> String {
    list(names.iter().map(|name| format!(r#""{name}":{value}"#)))
}

fn vertex(job: &Job, size: Size, operator: usize, now: i64) -> String {
    let (attempt, up, io) = (job.attempt, job.up_since, io(job, operator, 1));
    let running = now - up;
    let subtask = |number| {
        let node = node_id(size.node_of(job.number, number));
        format!(
            r#"{{"subtask":{number},"status":"RUNNING","attempt":{attempt},"endpoint":"{node}","start-time":{up},"end-time":-1,"duration":{running},"metrics":{io},"taskmanager-id":"{node}","status-duration":{{"DEPLOYING":18,"RUNNING":{running},"INITIALIZING":9,"CREATED":6,"SCHEDULED":3}},"start_time":{up}}}"#
        )
    };
    let counters = [
        "read-bytes",
        "write-bytes",
        "read-records",
        "write-records",
        "accumulated-backpressured-time",
        "accumulated-idle-time",
        "accumulated-busy-time",
    ];
    format!(
        r#"{{"id":"{}","name":"{}","parallelism":{},"maxParallelism":{},"now":{now},"subtasks":[{}],"aggregated":{{"metrics":{{{}}},"status-duration":{{{}}}}}}}"#,
        id(operator),
        name(operator),
        job.sizes[operator],
        key_groups(job),
        list((0..job.sizes[operator]).map(subtask)),
        each(&counters, QUARTILES),
        each(&["CREATED", "SCHEDULED", "DEPLOYING", "INITIALIZING", "RUNNING"], QUARTILES)
    )
}

fn source_metric_names(job: &Job) -> String {
    let splits = (0..job.width * PARTITIONS_PER_READER)
        .flat_map(|split| SPLIT_METRICS.map(|it| format!("split.{split}.watermark.{it}")));
    let names = splits.chain(["numRecordsIn", "numRecordsOut", "pendingRecords"].map(String::from));
    format!("[{}]", list(names.map(|name| format!(r#"{{"id":"{SOURCE}.{name}"}}"#))))
}

fn source_metrics(job: &Job, names: &str) -> String {
    let metric = |name: &str| {
        let ([records, busy, idle, backpressured], backlog) =
            (job.instance(0)?, job.shown?.backlog / f64::from(job.sizes[0]));
        let value = match name.rsplit('.').next()? {
            "pendingRecords" => backlog,
            "accumulateBusyTimeMs" => busy,
            "accumulateIdleTimeMs" => idle,
            "accumulateBackPressuredTimeMs" => backpressured,
            _ => records,
        };
        Some(format!(r#"{{"id":"{name}","value":"{}"}}"#, value as i64))
    };
    format!("[{}]", list(names.split(',').filter_map(metric)))
}

fn checkpoints(job: &Job, now: i64) -> String {
    let (latest, tasks) =
        ((now - job.submitted - 300) / CHECKPOINT_MILLIS, job.sizes.iter().sum::<u32>());
    let checkpoint = |number: i64| {
        let at = job.submitted + number * CHECKPOINT_MILLIS;
        format!(
            r#"{{"className":"completed","id":{number},"status":"COMPLETED","is_savepoint":false,"savepointFormat":null,"trigger_timestamp":{at},"latest_ack_timestamp":{},"checkpointed_size":213767,"state_size":213767,"end_to_end_duration":300,"alignment_buffered":0,"processed_data":588,"persisted_data":0,"num_subtasks":{tasks},"num_acknowledged_subtasks":{tasks},"checkpoint_type":"CHECKPOINT","tasks":{{}},"external_path":"s3://checkpoints/{}/chk-{number}","discarded":false}}"#,
            at + 300,
            id(job.number)
        )
    };
    let summed = [
        "checkpointed_size",
        "state_size",
        "end_to_end_duration",
        "alignment_buffered",
        "processed_data",
        "persisted_data",
    ];
    format!(
        r#"{{"counts":{{"restored":{},"total":{latest},"in_progress":0,"completed":{latest},"failed":0}},"summary":{{{}}},"latest":{{"completed":{},"savepoint":null,"failed":null,"restored":null}},"history":[{}]}}"#,
        job.attempt,
        each(&summed, PERCENTILES),
        checkpoint(latest),
        list((latest - 9..=latest).rev().map(checkpoint))
    )
}
