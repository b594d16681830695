//! `column -t` and `column -J`.

use super::width;
use crate::text::lines;
use sys::common::{Failure, Options, Output};

struct Table<'a> {
    names: Vec<&'a str>,
    /// Rows are split again to be printed, which takes less memory than keeping every cell.
    rows: &'a [&'a str],
    separators: Option<&'a str>,
    most_cells: usize,
    widths: Vec<usize>,
}

pub async fn print(rows: &[&str], options: &Options, out: &mut Output) -> Result<(), Failure> {
    let most_cells = options.number::<std::num::NonZeroUsize>("l")?.map_or(usize::MAX, usize::from);
    let names = options.value("N").map(|names| names.split(',').collect()).unwrap_or_default();
    let mut table = Table { names, rows, separators: options.value("s"), most_cells, widths: Vec::new() };
    let mut cells = Vec::new();
    if let (true, [header, rest @ ..]) = (options.has("K"), rows) {
        table.split(header, &mut cells);
        (table.names, table.rows) = (cells.clone(), rest);
    }
    if table.rows.is_empty() {
        return Ok(());
    }
    table.measure(!options.has("d"));
    let (hidden, right) = (table.select(options.value("H"))?, table.select(options.value("R"))?);
    let mut shown = table.select(options.value("O"))?;
    shown.extend((0..table.widths.len()).filter(|column| !shown.contains(column)).collect::<Vec<_>>());
    shown.retain(|column| !hidden.contains(column));
    if options.has("J") {
        return table.print_json(&shown, options.value("n").unwrap_or("table"), out).await;
    }
    let gap = options.value("o").unwrap_or("  ");
    if !table.names.is_empty() && !options.has("d") {
        table.print_row(&table.names, &shown, &right, gap, &mut out.buffer);
    }
    for row in table.rows {
        table.split(row, &mut cells);
        table.print_row(&cells, &shown, &right, gap, &mut out.buffer);
        out.drain().await?;
    }
    Ok(())
}

impl<'a> Table<'a> {
    fn split(&self, mut row: &'a str, cells: &mut Vec<&'a str>) {
        cells.clear();
        if let Some(separators) = self.separators {
            return cells.extend(row.splitn(self.most_cells, |character| separators.contains(character)));
        }
        loop {
            row = row.trim_start_matches([' ', '\t']);
            match row.split_once([' ', '\t']).filter(|_| cells.len() + 1 < self.most_cells) {
                Some((cell, rest)) => {
                    cells.push(cell);
                    row = rest;
                }
                None => return cells.extend(Some(row).filter(|last| !last.is_empty())),
            }
        }
    }

    fn measure(&mut self, with_names: bool) {
        self.widths = self.names.iter().map(|name| if with_names { width(name) } else { 0 }).collect();
        let mut cells = Vec::new();
        for row in self.rows {
            self.split(row, &mut cells);
            self.widths.resize(self.widths.len().max(cells.len()), 0);
            self.widths.iter_mut().zip(&cells).for_each(|(widest, cell)| *widest = width(cell).max(*widest));
        }
    }

    /// Columns by name, number or range. `0` is all of them, `-1` the last, and `-` those with no name.
    fn select(&self, list: Option<&str>) -> Result<Vec<usize>, Failure> {
        let (count, mut columns) = (self.widths.len(), Vec::new());
        for item in list.into_iter().flat_map(|list| list.split(',')) {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let named = self.names.iter().position(|name| *name == item);
            columns.extend(match (item, first.parse::<usize>(), last.parse::<usize>(), named) {
                ("0", ..) => 0..count,
                ("-1", ..) => count.saturating_sub(1)..count,
                ("-", ..) => self.names.len()..count,
                (_, Ok(first @ 1..), Ok(last), _) if first != last || last <= count => first - 1..last.min(count),
                (.., Some(column)) => column..column + 1,
                _ => return Err(Failure::new(format!("undefined column name '{item}'"))),
            });
        }
        Ok(columns)
    }

    fn print_row(&self, cells: &[&str], shown: &[usize], right: &[usize], gap: &str, out: &mut Vec<u8>) {
        for (place, column) in shown.iter().enumerate() {
            let cell = cells.get(*column).copied().unwrap_or_default();
            let mut room = self.widths[*column] - width(cell);
            if right.contains(column) && !cell.is_empty() {
                lines::pad(out, b' ', std::mem::take(&mut room));
            }
            out.extend_from_slice(cell.as_bytes());
            if place + 1 < shown.len() {
                lines::pad(out, b' ', room);
                out.extend_from_slice(gap.as_bytes());
            }
        }
        out.push(b'\n');
    }

    async fn print_json(&self, shown: &[usize], name: &str, out: &mut Output) -> Result<(), Failure> {
        if shown.iter().any(|column| *column >= self.names.len()) {
            return Err(Failure::new("-J needs a name for every column: give -N or -K"));
        }
        let quoted = |text: &str| serde_json::to_string(text).unwrap_or_default();
        let keys: Vec<_> = self.names.iter().map(|name| quoted(&name.to_ascii_lowercase())).collect();
        out.push(format!("{{\n   {}: [\n", quoted(&name.to_ascii_lowercase())).as_bytes());
        let mut cells = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            self.split(row, &mut cells);
            let member = |column: &usize| {
                let value =
                    cells.get(*column).filter(|cell| !cell.is_empty()).map_or("null".to_owned(), |cell| quoted(cell));
                format!("         {}: {value}", keys[*column])
            };
            let members = shown.iter().map(member).collect::<Vec<_>>().join(",\n");
            out.write(format!("{}{{\n{members}\n      }}", if index == 0 { "      " } else { "," }).as_bytes()).await?;
        }
        out.write(b"\n   ]\n}\n").await
    }
}
