//! A benchmark's figures as an SVG picture, with a panel of bars for each of three measures.

use std::path::Path;

use anyhow::{Context, Result};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const NAMES_WIDTH: u32 = 150;
const PANEL_WIDTH: u32 = 260;
const HEADINGS_HEIGHT: u32 = 60;
const ROW_HEIGHT: u32 = 24;
/// Bars end at this multiple of their panel's mark.
const LONGEST: f64 = 2.0;
const FONT: (&str, u32) = ("sans-serif", 16);
const WITHIN: RGBColor = RGBColor(0x0b, 0x6e, 0x8a);
const BEYOND: RGBColor = RGBColor(0xbd, 0x2d, 0x26);

pub struct Panel {
    pub name: &'static str,
    /// Drawn as a solid line. A bar that passes it is red.
    pub mark: f64,
    /// Drawn as a dashed line.
    pub goal: Option<f64>,
    pub decimals: usize,
}

pub struct Chart {
    pub title: &'static str,
    pub panels: [Panel; 3],
    pub rows: Vec<(String, [f64; 3])>,
}

impl Chart {
    pub fn write(&self, path: &Path) -> Result<()> {
        let height = HEADINGS_HEIGHT + ROW_HEIGHT * self.rows.len() as u32;
        let size = (NAMES_WIDTH + 3 * PANEL_WIDTH, height);
        let picture = SVGBackend::new(path, size).into_drawing_area();
        picture.fill(&WHITE)?;
        let panels = picture.titled(self.title, FONT)?.margin(6, 6, NAMES_WIDTH, 0);
        for (measure, area) in panels.split_evenly((1, 3)).iter().enumerate() {
            self.draw_panel(area, measure)?;
        }
        picture.present().with_context(|| format!("cannot write {}", path.display()))
    }

    fn draw_panel(&self, area: &DrawingArea<SVGBackend, Shift>, measure: usize) -> Result<()> {
        let Panel { name, mark, goal, decimals } = self.panels[measure];
        let bottom = self.rows.len() as f64;
        let mut chart = ChartBuilder::on(area)
            .caption(name, FONT)
            .build_cartesian_2d(0.0..LONGEST + 0.6, bottom..0.0)?;
        let style = |side| TextStyle::from(FONT).pos(Pos::new(side, VPos::Center));
        let plot = chart.plotting_area();
        for (row, (name, values)) in self.rows.iter().enumerate() {
            let (value, middle) = (values[measure], row as f64 + 0.5);
            let length = (value / mark).min(LONGEST);
            let colour = if value > mark { BEYOND } else { WITHIN };
            let corners = [(0.0, middle - 0.3), (length, middle + 0.3)];
            plot.draw(&Rectangle::new(corners, colour.filled()))?;
            let figure = format!("{value:.decimals$}");
            plot.draw(&Text::new(figure, (length.max(1.0) + 0.06, middle), style(HPos::Left)))?;
            if measure == 0 {
                let label = Text::new(name.clone(), (-8, 0), style(HPos::Right));
                plot.draw(&(EmptyElement::at((0.0, middle)) + label))?;
            }
        }
        let line_at = |value: f64| [(value / mark, 0.0), (value / mark, bottom)];
        chart.draw_series(LineSeries::new(line_at(mark), BLACK))?;
        if let Some(goal) = goal {
            chart.draw_series(DashedLineSeries::new(line_at(goal), 3, 3, BLACK.into()))?;
        }
        Ok(())
    }
}
