//! Windows of time in which no job is restarted.

use jiff::civil::{self, Weekday};
use jiff::tz::TimeZone;
use proto_schemas::Time;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub enum Freeze {
    Once {
        from: Time,
        to: Time,
    },
    /// It belongs to the day on which it begins, and runs past midnight if `to` is not later.
    Weekly {
        days: Vec<Weekday>,
        from: civil::Time,
        to: civil::Time,
        zone: TimeZone,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    from: String,
    to: String,
    days: Option<Vec<String>>,
    zone: Option<String>,
}

impl Freeze {
    pub fn covers(&self, now: Time) -> bool {
        match self {
            Self::Once { from, to } => (*from..*to).contains(&now),
            Self::Weekly { days, from, to, zone } => {
                let local = zone.to_datetime(now.0);
                let began_today = days.contains(&local.weekday()) && local.time() >= *from;
                if from < to {
                    began_today && local.time() < *to
                } else {
                    began_today || days.contains(&local.weekday().previous()) && local.time() < *to
                }
            }
        }
    }
}

impl TryFrom<Written> for Freeze {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let Written { from, to, days, zone } = written;
        if let (Ok(from), Ok(to), None, None) = (from.parse(), to.parse(), &days, &zone) {
            let (from, to) = (Time(from), Time(to));
            return (from < to)
                .then_some(Self::Once { from, to })
                .ok_or("`to` is not after `from`".into());
        }
        let time_of_day = |text: &str| {
            civil::Time::strptime("%H:%M", text).map_err(|_| {
                format!(
                    "cannot read {text:?}: `from` and `to` are both like \"22:00\", or both like \
                     \"2027-01-31T22:00Z\" with no `days` or `zone`"
                )
            })
        };
        let zone = zone.map_or(Ok(TimeZone::UTC), |name| TimeZone::get(&name));
        Ok(Self::Weekly {
            days: match days {
                Some(names) => names.iter().map(|name| weekday(name)).collect::<Result<_, _>>()?,
                None => week().collect(),
            },
            from: time_of_day(&from)?,
            to: time_of_day(&to)?,
            zone: zone.map_err(|error| error.to_string())?,
        })
    }
}

fn week() -> impl Iterator<Item = Weekday> {
    Weekday::Monday.cycle_forward().take(7)
}

fn weekday(name: &str) -> Result<Weekday, String> {
    let is_named =
        |day: &Weekday| format!("{day:?}").to_lowercase().starts_with(&name.to_lowercase());
    week()
        .find(is_named)
        .filter(|_| name.len() >= 3)
        .ok_or(format!("{name:?} is not a day such as \"mon\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(freeze: &str, moments: [&str; 3]) -> [bool; 3] {
        let freeze: Freeze = toml::from_str(freeze).unwrap();
        moments.map(|moment| freeze.covers(Time(moment.parse().unwrap())))
    }

    #[test]
    fn a_friday_night_window_runs_into_saturday_in_its_own_zone() {
        let freeze = "days = ['Fri']\nfrom = '22:00'\nto = '06:00'\nzone = 'Asia/Tokyo'";
        let moments = ["2027-01-01T05:00+09", "2027-01-02T05:59+09", "2027-01-02T06:00+09"];
        assert_eq!(covers(freeze, moments), [false, true, false]);
    }

    #[test]
    fn a_dated_window_happens_once() {
        let freeze = "from = '2027-01-01T10:00Z'\nto = '2027-01-01T12:00Z'";
        let moments = ["2027-01-01T09:59Z", "2027-01-01T11:00Z", "2027-01-02T11:00Z"];
        assert_eq!(covers(freeze, moments), [false, true, false]);
    }
}
