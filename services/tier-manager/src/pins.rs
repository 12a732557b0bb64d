//! Whether the user's pins can all hold.

use config::Kafka;
use proto_schemas::{Broker, BrokerBlocker, Bytes, Tier};

use crate::rooms::capacity;

/// A broker with a directory that is unlabelled or offline has no known room, and is not judged.
pub fn pins_that_do_not_fit(settings: &Kafka, broker: &Broker) -> Vec<BrokerBlocker> {
    if settings.pins.is_empty() || !broker.blockers.iter().all(BrokerBlocker::allows_advice) {
        return Vec::new();
    }
    let pins: Vec<_> =
        broker.replicas.iter().map(|it| (settings.pin(&it.partition), it.size)).collect();
    let misfit = |tier| {
        let pinned =
            Bytes::of(pins.iter().filter(|it| it.0 == Some(tier)).map(|it| it.1.float()).sum());
        let room = capacity(&broker.dirs, tier, settings.headroom);
        (pinned > room).then_some(BrokerBlocker::PinsDoNotFit { tier, pinned, room })
    };
    [Tier::Ssd, Tier::Hdd].into_iter().filter_map(misfit).collect()
}
