//! A column of times. One without a zone is taken as UTC.

use anyhow::{Context, Result, bail};
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::{Cell, numbers};

const CLOCKS: [&str; 5] = [" %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ""];
const YEAR_FIRST: &str = "%Y-%m-%d";
/// Only the first two can be mistaken for each other.
const DATES: [&str; 8] = [
    "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%Y/%m/%d", YEAR_FIRST, "%d-%m-%Y", "%d %b %Y", "%b %d %Y",
];

fn in_utc(time: DateTime) -> Option<f64> {
    Some(Offset::UTC.to_timestamp(time).ok()?.as_millisecond() as f64 / 1000.0)
}

fn iso(text: &str) -> Option<f64> {
    let text = text.trim_end_matches(" UTC");
    let zoned = text.parse::<jiff::Timestamp>().ok().map(|it| it.as_millisecond() as f64 / 1000.0);
    // Eight digits alone would be read as a date.
    zoned.or_else(|| in_utc(text.parse().ok().filter(|_| text.contains('-'))?))
}

fn written(text: &str, date: &str) -> Option<f64> {
    let text = text.replace(", ", " ");
    let parse = |clock| DateTime::strptime(format!("{date}{clock}"), &text).ok();
    let time = CLOCKS.into_iter().find_map(parse)?;
    let year = if time.year() < 100 { time.year() + 2000 } else { time.year() };
    in_utc(time.with().year(year).build().ok()?)
}

pub fn is_date(text: &str) -> bool {
    iso(text).is_some() || DATES.iter().any(|date| written(text, date).is_some())
}

/// Seconds since 1970. Plain numbers are those, thousandths or finer of them, or a spreadsheet's days.
pub fn seconds(column: &[Cell], separator: u8) -> Result<Vec<f64>> {
    let unreadable = |&(line, text): &Cell| {
        format!("line {line}: {text:?} is not a time such as 2027-01-31 22:00:00 or 1801432800")
    };
    let Some(first) = column.first() else { return Ok(Vec::new()) };
    if !is_date(first.1) {
        let read = numbers(column, separator)?.into_iter().zip(column);
        let read = read.map(|(it, cell)| it.with_context(|| unreadable(cell)));
        return Ok(as_seconds(read.collect::<Result<_>>()?));
    }
    let all_as = |date: &str| -> Result<Vec<f64>> {
        let read = |cell: &Cell| {
            iso(cell.1).or_else(|| written(cell.1, date)).with_context(|| unreadable(cell))
        };
        column.iter().map(read).collect()
    };
    let mut readings =
        DATES.iter().filter(|date| written(first.1, date).is_some()).map(|it| all_as(it));
    match (readings.next().unwrap_or_else(|| all_as(YEAR_FIRST)), readings.next()) {
        (Ok(one), Some(Ok(other))) if one != other => bail!(
            "line {}: {:?} could have the day or the month first; write dates as 2027-01-31",
            first.0,
            first.1
        ),
        (Err(_), Some(Ok(other))) => Ok(other),
        (one, _) => one,
    }
}

/// The unit is told from the size of the numbers.
fn as_seconds(numbers: Vec<f64>) -> Vec<f64> {
    // These are the years 2000 to 2050 as a spreadsheet counts days.
    if numbers.iter().all(|it| (36_526.0..55_000.0).contains(it))
        && numbers.iter().any(|it| it.fract() != 0.0)
    {
        return numbers.into_iter().map(|days| ((days - 25_569.0) * 86_400.0).round()).collect();
    }
    let largest = numbers.iter().copied().fold(0.0, f64::max);
    let per_second = [1.0, 1e3, 1e6].into_iter().find(|per| largest / per < 1e11).unwrap_or(1e9);
    numbers.into_iter().map(|number| number / per_second).collect()
}
