//! Jobs share a cluster, so each change first reserves its slots and a place among those in flight.

use proto_schemas::{Blocked, Reservation, Reservations, Time};

#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub slots: u32,
    pub saving: bool,
    /// The reservation lapses then, in case its holder never gives it back.
    pub until: Time,
}

fn others<'a>(
    all: &'a Reservations,
    job: &'a str,
    now: Time,
) -> impl Iterator<Item = (&'a String, &'a Reservation)> {
    all.held.iter().filter(move |(holder, reservation)| *holder != job && now < reservation.until)
}

/// A scale-down may not be the last change allowed in flight, which is kept for a job that is behind.
pub fn check_room(
    all: &Reservations,
    job: &str,
    claim: Claim,
    most: u32,
    now: Time,
) -> Result<(), Blocked> {
    let in_flight = others(all, job, now).count() as u32;
    let most = if claim.saving { most.saturating_sub(1).max(1) } else { most };
    if in_flight < most { Ok(()) } else { Err(Blocked::ClusterBusy { in_flight }) }
}

/// The reservations with this job's added. `offered` must be read after `all`, or slots that
/// another job has just taken and released would be counted as free.
pub fn reserve(
    all: &Reservations,
    job: &str,
    claim: Claim,
    offered: u32,
    now: Time,
) -> Result<Reservations, Blocked> {
    let mut held: std::collections::BTreeMap<_, _> =
        others(all, job, now).map(|(holder, it)| (holder.clone(), *it)).collect();
    let offered =
        held.values().fold(offered, |left, reservation| left.saturating_sub(reservation.slots));
    if claim.slots > offered {
        let reserved_by =
            held.into_iter().filter(|(_, it)| it.slots > 0).map(|(holder, _)| holder).collect();
        return Err(Blocked::NoSlots { needed: claim.slots, offered, reserved_by });
    }
    held.insert(job.to_owned(), Reservation { slots: claim.slots, until: claim.until });
    Ok(Reservations { held })
}

/// A reservation against the limit on changes in flight over all clusters. It holds no slots.
pub fn reserve_place(
    all: &Reservations,
    job: &str,
    claim: Claim,
    most: u32,
    now: Time,
) -> Result<Reservations, Blocked> {
    let in_flight = others(all, job, now).count() as u32;
    check_room(all, job, claim, most, now).map_err(|_| Blocked::TooManyChanges { in_flight })?;
    reserve(all, job, Claim { slots: 0, ..claim }, 0, now)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(slots: u32, saving: bool) -> Claim {
        Claim { slots, saving, until: Time::from_millis(100) }
    }

    #[test]
    fn reserved_slots_are_not_offered_twice_until_the_reservation_lapses() {
        let [early, late] = [0, 100].map(Time::from_millis);
        let all = reserve(&Reservations::default(), "a", claim(4, false), 4, early).unwrap();
        let refusal = Blocked::NoSlots { needed: 4, offered: 0, reserved_by: vec!["a".into()] };
        assert_eq!(reserve(&all, "b", claim(4, false), 4, early), Err(refusal));
        assert!(reserve(&all, "a", claim(4, false), 4, early).is_ok());
        assert!(reserve(&all, "b", claim(4, false), 4, late).is_ok());
    }

    #[test]
    fn a_saving_never_takes_the_last_place_in_flight() {
        let now = Time::default();
        let all = reserve(&Reservations::default(), "a", claim(0, true), 0, now).unwrap();
        assert_eq!(
            check_room(&all, "b", claim(0, true), 2, now),
            Err(Blocked::ClusterBusy { in_flight: 1 })
        );
        assert_eq!(check_room(&all, "b", claim(1, false), 2, now), Ok(()));
        assert!(check_room(&all, "b", claim(1, false), 1, now).is_err());
    }
}
