//! Load, slots and lag as an SVG picture, with a row for each policy.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use proto_schemas::Time;

use super::queue::{Sample, Score};
use super::scenario::{Contender, Scenario};

const WIDTH: u32 = 1280;
const HEADING: u32 = 30;
const SLOTS_HEIGHT: u32 = 160;
const LAG_HEIGHT: u32 = 80;
const LABELS_WIDTH: u32 = 60;
/// Lag is cut off at this multiple of the objective.
const LAG_SHOWN: f64 = 3.0;
const FONT: (&str, u32) = ("sans-serif", 16);
const LOAD: RGBColor = RGBColor(0xcc, 0xcc, 0xcc);
const SLOTS: RGBColor = RGBColor(0x0b, 0x5c, 0xad);
const LAG: RGBColor = RGBColor(0xc0, 0x39, 0x2b);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub fn chart(scenario: &Scenario, scores: &[(Contender, Score)]) -> Result<String> {
    let samples = scores.iter().flat_map(|(_, score)| &score.samples);
    let most = samples.map(|sample| sample.slots.max(sample.load)).fold(1.0, f64::max).ceil();
    let from =
        Time::from_millis((scenario.trace.start * 1000.0) as i64) + scenario.settings.warm_up;
    let heading = format!(
        "{from} to {}. Grey: load, in slots. Blue: slots held. Red: lag in seconds, with the \
         objective dashed. Each point is the highest of its stretch.",
        from + scenario.scored()
    );
    let mut svg = String::new();
    let height = HEADING + (SLOTS_HEIGHT + LAG_HEIGHT) * scores.len() as u32;
    let picture = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
    picture.fill(&WHITE)?;
    let rows = picture.titled(&heading, FONT)?.split_evenly((scores.len(), 1));
    for (row, (contender, score)) in rows.into_iter().zip(scores) {
        let (upper, lower) = row.split_vertically(SLOTS_HEIGHT);
        draw_slots(&upper, contender.name(), score, most)?;
        draw_lag(&lower, score, scenario.settings.objective.0)?;
    }
    picture.present()?;
    drop(picture);
    Ok(svg)
}

fn points(score: &Score, value: impl Fn(&Sample) -> f64) -> Vec<(usize, f64)> {
    score.samples.iter().map(value).enumerate().collect()
}

fn draw_slots(area: &Area, name: &str, score: &Score, most: f64) -> Result<()> {
    let (hours, late, rescales) = (score.slot_hours, 100.0 * score.late_share, score.rescales);
    let caption = format!("{name}: {hours:.0} slot-hours, {late:.2}% late, {rescales} rescales");
    let mut chart = ChartBuilder::on(area)
        .caption(caption, FONT)
        .margin(6)
        .y_label_area_size(LABELS_WIDTH)
        .build_cartesian_2d(0..score.samples.len(), 0.0..most)?;
    chart.configure_mesh().disable_mesh().y_labels(4).draw()?;
    chart.draw_series(AreaSeries::new(points(score, |it| it.load), 0.0, LOAD))?;
    chart.draw_series(LineSeries::new(points(score, |it| it.slots), SLOTS))?;
    Ok(())
}

fn draw_lag(area: &Area, score: &Score, objective: f64) -> Result<()> {
    let (most, end) = (LAG_SHOWN * objective, score.samples.len());
    let mut chart = ChartBuilder::on(area)
        .margin(6)
        .y_label_area_size(LABELS_WIDTH)
        .build_cartesian_2d(0..end, 0.0..most)?;
    chart.configure_mesh().disable_mesh().y_labels(3).draw()?;
    chart.draw_series(LineSeries::new(points(score, |it| it.lag.min(most)), LAG))?;
    let limit = [(0, objective), (end, objective)];
    chart.draw_series(DashedLineSeries::new(limit, 8, 8, BLACK.into()))?;
    Ok(())
}
