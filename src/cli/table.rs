//! Columns, as kubectl lays them out.

use std::mem;

use super::output::{one_line, say, width};

const GAP: usize = 3;

pub struct Table {
    widths: Vec<usize>,
    /// Those that are not printed yet.
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<T: Into<String>>(headings: impl IntoIterator<Item = T>) -> Self {
        let mut table = Self { widths: Vec::new(), rows: Vec::new() };
        table.row(headings);
        table
    }

    pub fn row<T: Into<String>>(&mut self, cells: impl IntoIterator<Item = T>) {
        let cells: Vec<String> = cells.into_iter().map(|cell| one_line(&cell.into())).collect();
        self.widths.resize(self.widths.len().max(cells.len()), 0);
        for (widest, cell) in self.widths.iter_mut().zip(&cells) {
            *widest = width(cell).max(*widest);
        }
        self.rows.push(cells);
    }

    /// Leaves room in the last columns for the rows to come, since printed ones can't be moved.
    pub fn reserve(&mut self, widths: &[usize]) {
        for (widest, least) in self.widths.iter_mut().rev().zip(widths.iter().rev()) {
            *widest = (*least).max(*widest);
        }
    }

    /// Prints the rows that came since the last call.
    pub fn print(&mut self) {
        self.print_indented("");
    }

    pub fn print_indented(&mut self, indent: &str) {
        for row in mem::take(&mut self.rows) {
            let padded =
                row.iter().zip(&self.widths).map(|(cell, it)| cell.clone() + &" ".repeat(it + GAP - width(cell)));
            say!("{indent}{}", padded.collect::<String>().trim_end());
        }
    }
}
