//! When a replica may be copied. Kafka itself checks none of this.

use config::Kafka;
use proto_schemas::{Broker, Bytes, BytesPerSec, Move, MoveBlocker, growth_during_copy};

/// Why this move must not begin, if there is a reason.
pub fn before_copying(
    settings: &Kafka,
    broker: &Broker,
    planned: &Move,
) -> Result<(), MoveBlocker> {
    if let Some(copy) = broker.copies.first() {
        return Err(MoveBlocker::OtherCopy { partition: copy.partition.clone() });
    }
    check(broker, planned, settings.copy_speed(broker), settings.headroom)
}

/// Why this move must be cancelled, if there is a reason. A copy in flight may use the headroom.
pub fn while_copying(settings: &Kafka, broker: &Broker, planned: &Move) -> Result<(), MoveBlocker> {
    check(broker, planned, settings.copy_speed(broker), 0.0)
}

fn check(
    broker: &Broker,
    planned: &Move,
    throttle: BytesPerSec,
    headroom: f64,
) -> Result<(), MoveBlocker> {
    if let Some(blocker) = broker.blockers.first().cloned() {
        return Err(MoveBlocker::Broker { blocker });
    }
    let replica = broker.replica(&planned.partition);
    let replica =
        replica.filter(|it| broker.dirs[it.dir].path == planned.from).ok_or(MoveBlocker::Gone)?;
    let to = broker.dirs.iter().find(|dir| dir.path == planned.to && !dir.closed);
    let (from, to) = (&broker.dirs[replica.dir], to.ok_or(MoveBlocker::Gone)?);
    if !replica.replicated {
        return Err(MoveBlocker::UnderReplicated);
    }
    let copied = broker.copy(&planned.partition).map_or(0, |copy| copy.size.0);
    let (behind, written) = (Bytes(replica.size.0.saturating_sub(copied)), planned.written);
    let growth = growth_during_copy(behind, written, throttle)
        .ok_or(MoveBlocker::OutrunsTheCopy { written, throttle })?;
    let (needed, room) = (behind.float() + growth, to.room(headroom));
    if needed > room {
        return Err(MoveBlocker::NoRoom {
            path: to.path.clone(),
            needed: Bytes::of(needed),
            room: Bytes::of(room),
        });
    }
    if growth > from.usable.float() {
        let (path, usable) = (from.path.clone(), from.usable);
        return Err(MoveBlocker::SourceWouldFill { path, growth: Bytes::of(growth), usable });
    }
    Ok(())
}
