//! A page under construction. Markup must be a literal, so outside text cannot become any.

use std::fmt::{Display, Write};

pub const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub(super) struct Html(String);

impl Html {
    pub fn open(title: &str, refresh_seconds: Option<u32>) -> Self {
        let mut html = Self(String::new());
        html.markup(r#"<!doctype html><html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">"#);
        if let Some(seconds) = refresh_seconds {
            html.markup(r#"<meta http-equiv="refresh" content=""#)
                .text(seconds)
                .markup(r#"">"#);
        }
        html.tagged("title", title)
            .markup("<style>")
            .markup(include_str!("style.css"))
            .markup("</style></head><body>")
            .tagged("h1", title);
        html
    }

    pub fn markup(&mut self, markup: &'static str) -> &mut Self {
        self.0.push_str(markup);
        self
    }

    pub fn text(&mut self, text: impl Display) -> &mut Self {
        for character in text.to_string().chars() {
            match character {
                '<' | '>' | '&' | '"' | '\'' => drop(write!(self.0, "&#{};", character as u32)),
                _ => self.0.push(character),
            }
        }
        self
    }

    pub fn tagged(&mut self, tag: &'static str, text: impl Display) -> &mut Self {
        self.markup("<")
            .markup(tag)
            .markup(">")
            .text(text)
            .markup("</")
            .markup(tag)
            .markup(">")
    }

    pub fn badge(&mut self, text: impl Display, good: bool) -> &mut Self {
        self.markup(if good {
            r#"<span class="good">"#
        } else {
            r#"<span class="bad">"#
        })
        .text(text)
        .markup("</span>")
    }

    /// A section with a table, cut short if it is long.
    pub fn table<const COLUMNS: usize>(
        &mut self,
        title: &str,
        heads: [&str; COLUMNS],
        rows: impl Iterator<Item = [String; COLUMNS]>,
    ) {
        const MAX_ROWS: usize = 300;
        let mut rows = rows.peekable();
        self.markup("<section>").tagged("h2", title);
        if rows.peek().is_none() {
            self.markup("<p>None.</p></section>");
            return;
        }
        self.markup("<table>").row("th", &heads);
        rows.by_ref()
            .take(MAX_ROWS)
            .for_each(|row| self.row("td", &row));
        self.markup("</table>");
        if let more @ 1.. = rows.count() {
            self.tagged("p", format!("And {more} more, which status.json lists."));
        }
        self.markup("</section>");
    }

    fn row(&mut self, tag: &'static str, cells: &[impl Display]) {
        self.markup("<tr>");
        for cell in cells {
            self.tagged(tag, cell);
        }
        self.markup("</tr>");
    }

    pub fn close(mut self) -> String {
        self.markup("</body></html>\n");
        self.0
    }
}
