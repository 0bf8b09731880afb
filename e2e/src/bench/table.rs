//! The figures of a run, side by side.

use std::fmt;

#[derive(Default)]
pub struct Table {
    rows: Vec<(String, [Option<f64>; 2])>,
}

/// Where one program's figures go.
pub struct Column<'t> {
    table: &'t mut Table,
    index: usize,
}

impl Table {
    /// Plimsoll's is 0, and the peer's 1.
    pub fn column(&mut self, index: usize) -> Column<'_> {
        Column { table: self, index }
    }
}

impl Column<'_> {
    pub fn put(&mut self, what: &str, value: f64) {
        eprintln!("{what}: {value:.2}");
        let rows = &mut self.table.rows;
        let row = rows
            .iter()
            .position(|(name, _)| name == what)
            .unwrap_or_else(|| {
                rows.push((what.to_owned(), [None; 2]));
                rows.len() - 1
            });
        rows[row].1[self.index] = Some(value);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_peer = self.rows.iter().any(|(_, [_, peer])| peer.is_some());
        let mut line = |what: &str, [ours, peer, ratio]: [&str; 3]| match has_peer {
            true => writeln!(f, "{what:<64}{ours:>10}{peer:>10}{ratio:>10}"),
            false => writeln!(f, "{what:<64}{ours:>10}"),
        };
        line("", ["Plimsoll", "peer", "ratio"])?;
        for (what, [ours, peer]) in &self.rows {
            let ratio = peer
                .zip(*ours)
                .map(|(peer, ours)| peer / ours)
                .filter(|ratio| ratio.is_finite());
            let cells = [*ours, *peer, ratio]
                .map(|cell| cell.map_or("-".into(), |value| format!("{value:.2}")));
            line(what, cells.each_ref().map(String::as_str))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_needs_both_figures() {
        let mut table = Table::default();
        table.column(0).put("both", 2.0);
        table.column(0).put("unfinished", 1.0);
        table.column(1).put("both", 9.0);
        let text = table.to_string();
        let rows: Vec<Vec<_>> = text
            .lines()
            .skip(1)
            .map(|line| line.split_whitespace().collect())
            .collect();
        assert_eq!(
            rows,
            [
                ["both", "2.00", "9.00", "4.50"],
                ["unfinished", "1.00", "-", "-"]
            ]
        );
    }
}
