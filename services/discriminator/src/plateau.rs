//! Recognising a bottleneck outside the job: an operator that works flat out at two sizes, and
//! gets no more done at the larger.

use proto_schemas::{Ceiling, RecordsPerSec, Seconds, Time};
use serde::{Deserialize, Serialize};

/// Long enough for caches and the JIT to have had a chance.
const CONFIRM_AFTER: Seconds = Seconds(10.0);
/// Two spells further apart than this may have had different work.
const COMPARABLE_FOR: Seconds = Seconds(900.0);
const FORGET_AFTER: Seconds = Seconds(7200.0);

/// A stretch of windows spent flat out at one parallelism.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Spell {
    parallelism: u32,
    rate: RecordsPerSec,
    span: Seconds,
    ended: Time,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Plateau {
    current: Option<Spell>,
    /// The last spell at another parallelism, until it has been compared.
    earlier: Option<Spell>,
    pub ceiling: Option<Ceiling>,
}

pub struct Pace {
    pub parallelism: u32,
    pub rate: RecordsPerSec,
    pub flat_out: bool,
    /// Not only the busiest instance, as with a hot key.
    pub all_busy: bool,
}

impl Plateau {
    pub fn add(&mut self, pace: Pace, window: Seconds, now: Time) {
        self.ceiling.take_if(|ceiling| {
            pace.rate > ceiling.rate * 1.15 || now - ceiling.confirmed > FORGET_AFTER
        });
        if let Some(spell) = self.current.take_if(|spell| spell.parallelism != pace.parallelism) {
            self.earlier = Some(spell);
        }
        if !pace.flat_out {
            return;
        }
        let unbroken = self.current.filter(|spell| now - spell.ended < window * 1.5);
        let spell = Spell {
            parallelism: pace.parallelism,
            rate: unbroken.map_or(pace.rate, |spell| (spell.rate + pace.rate) / 2.0),
            span: unbroken.map_or(window, |spell| spell.span + window),
            ended: now,
        };
        self.current = Some(spell);
        if pace.all_busy && unbroken.is_some() && spell.span >= CONFIRM_AFTER {
            self.compare(spell);
        }
    }

    fn compare(&mut self, spell: Spell) {
        let Some(earlier) = self.earlier.take() else { return };
        let added = f64::from(spell.parallelism) / f64::from(earlier.parallelism) - 1.0;
        let no_gain = spell.rate < earlier.rate * (1.0 + (added / 4.0).min(0.1));
        if added >= 0.15 && no_gain && spell.ended - earlier.ended < COMPARABLE_FOR {
            self.ceiling = Some(Ceiling {
                rate: spell.rate.max(earlier.rate),
                confirmed: spell.ended,
                confirmations: self
                    .ceiling
                    .map_or(1, |ceiling| ceiling.confirmations.saturating_add(1)),
            });
        }
    }
}
