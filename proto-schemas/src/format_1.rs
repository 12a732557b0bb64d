//! The migration from format 1, which is applied as each value is read. Only the controller's
//! records and journal entries differ.

use rmp_serde::decode::Error;
use rmpv::Value;

use crate::TargetKind;

/// Each field of a record that has a new name. `backoff` must be vacated before it is taken.
const RENAMED: [(&str, &str); 7] = [
    ("backoff", "write_failures"),
    ("setback", "backoff"),
    ("routing_setback", "reroute_backoff"),
    ("trial", "verification"),
    ("asked", "request"),
    ("known", "last_seen"),
    ("strays", "unconfirmed_writes"),
];

/// The fields of a change that held its action, each with its variant of `Action`.
const ACTIONS: [(&str, &str); 4] = [
    ("relocation", "move_replicas"),
    ("rearrangement", "place_executors"),
    ("shift", "scale_nodes"),
    ("rescale", "rescale"),
];

/// The same envelope, with its body in the present format.
pub fn upgrade(bytes: &[u8]) -> Result<Vec<u8>, Error> {
    let mut envelope: Value = rmp_serde::from_slice(bytes)?;
    match field(&mut envelope, "body") {
        Some(body) if !body["outbox"].is_nil() => upgrade_record(body),
        Some(body) if !body["event"].is_nil() => upgrade_entry(body),
        _ => return Ok(bytes.to_vec()),
    }
    rmp_serde::to_vec(&envelope).map_err(|error| Error::Syntax(error.to_string()))
}

fn upgrade_record(record: &mut Value) {
    let is_job = [&record["known"], &record["open"]["rescale"], &record["last"]["rescale"]]
        .iter()
        .any(|it| !it.is_nil());
    add_kind(record, is_job);
    for (old, new) in RENAMED {
        if let Some(value) = remove(record, old) {
            insert(record, new, value);
        }
    }
    for name in ["open", "last"] {
        field(record, name).into_iter().for_each(upgrade_change);
    }
    if let Some(Value::Array(entries)) = field(record, "outbox") {
        entries.iter_mut().for_each(upgrade_entry);
    }
}

fn upgrade_entry(entry: &mut Value) {
    let is_job = !entry["event"]["change"]["rescale"].is_nil();
    add_kind(entry, is_job);
    if let Some(change) = field(entry, "event").and_then(|event| field(event, "change")) {
        upgrade_change(change);
    }
}

fn upgrade_change(change: &mut Value) {
    let action = match remove(change, "reroute") {
        Some(reroute) => remove(change, "rescale")
            .map(|job| ("reroute", map([("job", job), ("reroute", reroute)]))),
        None => ACTIONS.iter().find_map(|(old, new)| Some((*new, remove(change, old)?))),
    };
    if let Some(action) = action {
        insert(change, "action", map([action]));
    }
}

/// A target's kind showed only in its name, so a job that is named like a broker is told by its rescales.
fn add_kind(holder: &mut Value, is_job: bool) {
    let Some(target) = field(holder, "target").filter(|_| !is_job) else { return };
    match target["name"].as_str().map(TargetKind::suggested_by) {
        Some(TargetKind::Broker) => insert(target, "kind", "broker".into()),
        Some(TargetKind::Nodes) => insert(target, "kind", "nodes".into()),
        Some(TargetKind::Job) | None => {}
    }
}

fn map<const COUNT: usize>(fields: [(&str, Value); COUNT]) -> Value {
    Value::Map(fields.map(|(name, value)| (name.into(), value)).into())
}

fn field<'a>(value: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    let Value::Map(fields) = value else { return None };
    fields.iter_mut().find(|(key, _)| key.as_str() == Some(name)).map(|(_, value)| value)
}

fn remove(value: &mut Value, name: &str) -> Option<Value> {
    let Value::Map(fields) = value else { return None };
    let position = fields.iter().position(|(key, _)| key.as_str() == Some(name))?;
    Some(fields.remove(position).1)
}

fn insert(value: &mut Value, name: &str, new: Value) {
    if let Value::Map(fields) = value {
        fields.push((name.into(), new));
    }
}
