//! A CSV file as people export it: any usual separator, a title above the header, empty rows.

mod numbers;
mod times;

use std::path::Path;

use anyhow::{Context, Result, bail};
pub use numbers::{is_number, numbers};
pub use times::{is_date, seconds};

/// The separator is chosen on this many rows.
const ROWS_TRIED: usize = 200;

/// A cell's text, and the line that it is on.
pub type Cell<'a> = (u64, &'a str);

/// The rows from the first that holds data, without columns that are empty throughout.
pub struct Table {
    pub separator: u8,
    /// The last row above the data, which may be a title. It has a cell for each column.
    pub header: Vec<String>,
    rows: Vec<(u64, Vec<String>)>,
}

impl Table {
    /// `is_data` tells a row of data from a title or a header.
    pub fn read(path: &Path, is_data: fn(&[String]) -> bool) -> Result<Self> {
        let bytes = crate::input::read(path)?;
        // A wrong separator leaves a line in one cell, or cuts through its numbers.
        let score = |table: &Self| table.rows.iter().filter(|row| is_data(&row.1)).count();
        let tables =
            [b',', b'|', b'\t', b';'].map(|it| Self::parse(&bytes, it, is_data, ROWS_TRIED));
        let best = tables.into_iter().max_by_key(score).context("no separator")?;
        let mut table = Self::parse(&bytes, best.separator, is_data, usize::MAX);
        let width = table.rows.iter().map(|row| row.1.len()).max().unwrap_or(0);
        if width > 100 {
            bail!("it has {width} columns, and the limit is 100");
        }
        table.rows.iter_mut().for_each(|row| row.1.resize(width, String::new()));
        table.header.resize(width, String::new());
        for column in (0..width).rev() {
            if table.rows.iter().all(|row| row.1[column].is_empty()) {
                table.rows.iter_mut().for_each(|row| drop(row.1.remove(column)));
                table.header.remove(column);
            }
        }
        Ok(table)
    }

    fn parse(bytes: &[u8], separator: u8, is_data: fn(&[String]) -> bool, most: usize) -> Self {
        let mut reader = csv::ReaderBuilder::new();
        let reader =
            reader.has_headers(false).flexible(true).delimiter(separator).from_reader(bytes);
        // The reader's own count leaves out empty lines, and its position is ahead of them.
        let (mut line, mut counted) = (1, 0);
        let row = |record: csv::ByteRecord| {
            let from = record.position().map_or(0, |position| position.byte() as usize);
            let start =
                from + bytes[from..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
            line += bytes[counted..start].iter().filter(|byte| **byte == b'\n').count() as u64;
            counted = start;
            let cells = record.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned());
            (line, cells.collect::<Vec<_>>())
        };
        let rows = reader.into_byte_records().flatten().map(row).take(most);
        let mut rows: Vec<_> = rows.filter(|row| row.1.iter().any(|it| !it.is_empty())).collect();
        let first = rows.iter().position(|row| is_data(&row.1)).unwrap_or(rows.len());
        let header = rows.drain(..first).next_back().unwrap_or_default().1;
        Self { separator, header, rows }
    }

    pub fn columns(&self) -> Vec<Vec<Cell<'_>>> {
        let column = |at: usize| self.rows.iter().map(|row| (row.0, row.1[at].as_str())).collect();
        (0..self.rows.first().map_or(0, |row| row.1.len())).map(column).collect()
    }
}
