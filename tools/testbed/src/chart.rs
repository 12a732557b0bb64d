//! A benchmark's figures as an SVG picture, with a panel of bars for each of three measures.

use std::path::Path;

use anyhow::{Context, Result};

const LEFT: f64 = 130.0;
const PANEL: f64 = 260.0;
const TOP: f64 = 58.0;
const ROW: f64 = 24.0;
/// The width of a bar that reaches its panel's mark. Bars end at twice that.
const MARKED: f64 = 100.0;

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
        let bottom = TOP + ROW * self.rows.len() as f64;
        let names = (0..).zip(&self.rows).map(|(row, (name, _))| {
            format!("<text x=\"16\" y=\"{}\">{name}</text>\n", TOP + ROW * f64::from(row) + 15.0)
        });
        let panels = (0..self.panels.len()).map(|at| self.panel(at, bottom));
        let svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {} {}\" font-family=\"sans-serif\" font-size=\"13\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n<text x=\"16\" y=\"22\">{}</text>\n{}</svg>\n",
            LEFT + 3.0 * PANEL,
            bottom + 12.0,
            self.title,
            String::from_iter(names.chain(panels))
        );
        std::fs::write(path, svg).with_context(|| format!("cannot write {}", path.display()))
    }

    fn panel(&self, at: usize, bottom: f64) -> String {
        let Panel { name, mark, goal, decimals } = self.panels[at];
        let left = LEFT + PANEL * at as f64;
        let width = |value: f64| MARKED * (value / mark).min(2.0);
        let bars = (0..).zip(&self.rows).map(|(row, (_, values))| {
            let (value, y) = (values[at], TOP + ROW * f64::from(row));
            format!(
                "<rect x=\"{left}\" y=\"{}\" width=\"{:.1}\" height=\"14\" fill=\"{}\"/><text x=\"{:.0}\" y=\"{}\">{value:.decimals$}</text>\n",
                y + 4.0,
                width(value),
                if value > mark { "#bd2d26" } else { "#0b6e8a" },
                left + width(value).max(MARKED) + 6.0,
                y + 15.0
            )
        });
        let lines = [(Some(mark), 0), (goal, 3)].into_iter().filter_map(|(value, dash)| {
            let x = left + width(value?);
            Some(format!(
                "<path d=\"M{x} {TOP}V{bottom}\" stroke=\"#555\" stroke-dasharray=\"{dash}\"/>\n"
            ))
        });
        let shapes = String::from_iter(bars.chain(lines));
        format!("<text x=\"{left}\" y=\"50\" font-weight=\"bold\">{name}</text>\n{shapes}")
    }
}
