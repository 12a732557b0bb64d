//! The published form of every message. `TIDEGATE_TEST_BLESS=1` rewrites the JSON Schemas.

use std::fs;

use proto_schemas::wire::{self, Envelope};
use proto_schemas::*;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

fn check<T: Serialize + DeserializeOwned + JsonSchema>(name: &str) {
    let (path, bless) =
        (format!("tests/golden/{name}.msgpack"), std::env::var_os("TIDEGATE_TEST_BLESS"));
    let golden = fs::read(path).unwrap();
    let envelope = wire::decode::<T>(&golden).unwrap_or_else(|error| panic!("{name}: {error}"));
    assert!(rmp_serde::to_vec_named(&envelope).unwrap() == golden, "{name} is encoded differently");

    let schema = serde_json::to_string_pretty(&schemars::schema_for!(Envelope<T>)).unwrap() + "\n";
    let path = format!("schemas/{name}.json");
    if bless.is_some() {
        fs::write(&path, &schema).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == schema, "{path} is out of date");
}

#[test]
fn every_message_keeps_its_encoding_and_matches_its_schema() {
    check::<Snapshot>("snapshot");
    check::<ClusterSnapshot>("cluster");
    check::<Diagnosis>("diagnosis");
    check::<Verdict>("verdict");
    check::<SkewVerdict>("skew");
    check::<KeyRouting>("routing");
    check::<RouterReport>("report");
    check::<Forecast>("forecast");
    check::<AppReport>("app");
    check::<BrokerSnapshot>("broker");
    check::<TierVerdict>("tiers");
    check::<TierPage>("replicas");
    check::<NodeSnapshot>("nodes");
    check::<PlaceVerdict>("place");
    check::<PowerDraw>("draw");
    check::<LedgerPage>("ledger");
    check::<NimbusReport>("nimbus");
    check::<WorkerReport>("worker");
    check::<JournalEntry>("entry");
    check::<Command>("command");
    check::<Reply>("reply");
    check::<Record>("record");
    check::<Reservations>("reservations");
}

#[test]
fn plugins_are_still_spoken_to_in_format_1() {
    let golden = fs::read("tests/golden/routing.msgpack").unwrap();
    let Envelope { body, trace, .. } = wire::plugin::decode::<KeyRouting>(&golden).unwrap();
    assert!(wire::plugin::encode(&body, trace).unwrap() == golden);
}
