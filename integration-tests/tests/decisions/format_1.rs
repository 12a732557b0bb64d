//! Records that were stored in format 1 while a change was in flight.

use proto_schemas::*;
use serde_json::{Value, json};

use crate::model::{ModelJob, step};
use crate::rig::Rig;

const FOLDER: &str = "fixtures/format-1-in-flight";

/// Format 1 stored a change in the form that users' JSON has, so this holds the views to it too.
#[test]
fn every_field_is_kept_and_each_change_gives_the_same_json() {
    let files = Vec::from_iter(std::fs::read_dir(FOLDER).unwrap().map(|it| it.unwrap().path()));
    assert!(files.len() >= 14);
    for path in files {
        let stored = std::fs::read(&path).unwrap();
        let old = rmp_serde::from_slice::<Value>(&stored).unwrap()["body"].take();
        let record = wire::decode::<Record>(&stored).unwrap().body;
        let mut new = json!(record);
        new["open"] = json!(record.open.as_ref().map(views::change));
        new["last"] = json!(record.last.as_ref().map(views::change));
        new["outbox"] = record.outbox.iter().map(|it| json!(views::entry(it))).collect();
        for (name, value) in old.as_object().unwrap() {
            let name = match name.as_str() {
                "backoff" => "write_failures",
                "setback" => "backoff",
                "routing_setback" => "reroute_backoff",
                "trial" => "verification",
                "asked" => "request",
                "known" => "last_seen",
                "strays" => "unconfirmed_writes",
                same => same,
            };
            assert_eq!(&without_kinds(new[name].clone()), value, "{name} of {path:?}");
        }
        let kind = match record.open.map(|it| it.action) {
            Some(Action::MoveReplicas(_)) => TargetKind::Broker,
            Some(Action::ScaleNodes(_)) => TargetKind::Nodes,
            _ => TargetKind::Job,
        };
        assert_eq!(record.target.unwrap().kind, kind, "{path:?}");
    }
}

fn without_kinds(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_kinds).collect(),
        Value::Object(mut fields) => {
            if fields.contains_key("cluster") {
                fields.remove("kind");
            }
            fields.into_iter().map(|(name, it)| (name, without_kinds(it))).collect()
        }
        other => other,
    }
}

#[test]
fn a_rescale_in_flight_is_finished_once() {
    let mut rig = Rig::new(ModelJob::simple(step("work", 2, 1000.0), Routing::Spread, 5000.0), "");
    let id = rig.run_until(Stage::Applying).id;
    let stored = std::fs::read(format!("{FOLDER}/rescale-applying.msgpack")).unwrap();
    rig.job().services.reconciler.state.record = wire::decode(&stored).unwrap().body;
    rig.restart_services("upgraded");
    rig.run(120);
    assert_eq!(rig.job().first_in(Stage::Done).id, id);
    assert_eq!(rig.model().rescales.len(), 1);
}
