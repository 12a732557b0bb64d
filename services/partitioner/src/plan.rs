//! When an edge starts to spread its keys, gets a new routing, and goes back to hashing.

use proto_schemas::{KeyMethod, KeyRouting, Purpose, Reroute, Response, Seconds, Time};
use serde::{Deserialize, Serialize};

use crate::Heat;

/// The imbalance that is worth spreading for: in an operator that is short of time, and in any.
const STARTS_UNDER_STRAIN: f64 = 1.15;
const STARTS: f64 = 1.3;
/// Each is a little lower, so that noise does not switch back and forth.
const ENDS_UNDER_STRAIN: f64 = 1.1;
const ENDS: f64 = 1.2;
/// Strain is taken to last down to this part of the target utilisation.
const STRAIN_ENDS: f64 = 0.8;
const ENDS_AFTER: Seconds = Seconds(20.0);
const NARROWS_AFTER: Seconds = Seconds(10.0);

/// What the discriminator makes of the operator.
#[derive(Clone, Copy)]
pub struct Pressure {
    pub triggered: bool,
    /// Its utilisation under an even load, as a part of the target utilisation.
    pub load: f64,
}

/// What is remembered of one edge.
#[derive(Default, Serialize, Deserialize)]
pub struct Watch {
    even_since: Option<Time>,
    oversized_since: Option<Time>,
    /// The routing that is proposed.
    standing: Option<KeyRouting>,
}

impl Watch {
    /// `method` is the configured one, and `subject` is the edge with its operator's name.
    pub fn plan(
        &mut self,
        method: KeyMethod,
        subject: (&str, &str),
        heat: &Heat,
        pressure: Pressure,
        now: Time,
    ) -> Response {
        let wanted = match method {
            KeyMethod::Default => self.by_default(heat, pressure, now),
            _ if heat.routing.method != method => Some((Purpose::Configured, heat.next(method))),
            _ => None,
        };
        let again = || KeyRouting { version: heat.routing.version + 1, ..heat.routing.clone() };
        let standing = self.standing.take();
        let Some((purpose, fresh)) = wanted.or((!heat.agreed).then(|| (Purpose::Align, again())))
        else {
            return match (method, heat.routing.method) {
                (KeyMethod::Hash, _) => Response::SpreadingOff,
                (_, KeyMethod::Hash) => Response::KeepHashing,
                _ => Response::KeepRouting,
            };
        };
        // Someone may be about to approve the proposal that is out, so noise must not replace it.
        let suits = |standing: &KeyRouting| {
            (standing.version, standing.method) == (fresh.version, fresh.method)
                && !heat.is_cramped_by(standing)
                && !heat.is_oversized_in(standing)
        };
        let to = self.standing.insert(standing.filter(suits).unwrap_or(fresh)).clone();
        let (edge, operator, from) = (subject.0.into(), subject.1.into(), heat.routing.clone());
        Response::Propose { reroute: Box::new(Reroute { edge, operator, from, to }), purpose }
    }

    fn by_default(
        &mut self,
        heat: &Heat,
        pressure: Pressure,
        now: Time,
    ) -> Option<(Purpose, KeyRouting)> {
        let hashed_load = pressure.load * heat.imbalance;
        let starts = if hashed_load > 1.0 { STARTS_UNDER_STRAIN } else { STARTS };
        let ends = if hashed_load > STRAIN_ENDS { ENDS_UNDER_STRAIN } else { ENDS };
        let lasted = |since: &mut Option<Time>, holds: bool| {
            *since = since.or(Some(now)).filter(|_| holds);
            since.map_or(Seconds::ZERO, |since| now - since)
        };
        let even_for = lasted(&mut self.even_since, heat.imbalance < ends);
        let oversized_for = lasted(&mut self.oversized_since, heat.is_oversized_in(&heat.routing));
        // A proposal outlasts a window in which the trigger happens not to fire.
        let asked = pressure.triggered && heat.imbalance >= starts
            || self.standing.is_some() && heat.imbalance >= ends;
        Some(match heat.routing.method {
            KeyMethod::Hash if asked => (Purpose::Spread, heat.spread(false)),
            KeyMethod::Hash => return None,
            KeyMethod::Default if heat.is_cramped_by(&heat.routing) && heat.imbalance >= ends => {
                (Purpose::Spread, heat.spread(false))
            }
            KeyMethod::Default if even_for >= ENDS_AFTER => {
                (Purpose::SkewEnded, heat.next(KeyMethod::Hash))
            }
            KeyMethod::Default if oversized_for >= NARROWS_AFTER && self.even_since.is_none() => {
                (Purpose::Narrow, heat.spread(true))
            }
            KeyMethod::Default => return None,
            _ => (Purpose::Configured, heat.spread(true)),
        })
    }
}
