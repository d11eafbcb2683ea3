//! A table that can be written for a terminal, in Markdown or in HTML.

use std::fmt;

use comfy_table::{ColumnConstraint, ContentArrangement, LineStyle, TableStyle, Width};
use maud::{Markup, Render, html};

use super::Samples;
use super::samples::rounded;
use super::text::{markdown, plain};

const TERMINAL_COLUMNS: u16 = 120;
const GUTTER: u16 = 2;

/// Displays for a terminal, and renders as HTML. Each format escapes the text, and leaves out an
/// empty title, a column with nothing in it, and all but the notes of a table with no rows.
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    pub notes: Vec<String>,
}

/// Made from text, a number or [`Samples`].
#[derive(Clone, Debug, Default)]
pub struct Cell {
    text: String,
    /// Set beside or beneath the text, as there is room.
    aside: Option<String>,
    look: Look,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Look {
    #[default]
    Text,
    Figure,
    Ratio,
    Met,
    Missed,
}

impl Table {
    pub fn new(title: &str, header: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let header = header.into_iter().map(Into::into).collect();
        Self { title: title.to_owned(), header, ..Self::default() }
    }

    pub fn markdown(&self) -> String {
        let columns = self.columns();
        let line = |cell: &dyn Fn(&Column) -> String| {
            format!("| {} |\n", columns.iter().map(cell).collect::<Vec<_>>().join(" | "))
        };
        let mut blocks = Vec::new();
        if !columns.is_empty() {
            if !self.title.is_empty() {
                blocks.push(format!("**{}**\n", markdown(&self.title)));
            }
            let mut grid = line(&|column| markdown(column.name));
            grid += &line(&|column| if column.has_figures() { "--:" } else { "---" }.to_owned());
            for row in 0..self.rows.len() {
                grid += &line(&|column| markdown(&column.cells[row].to_string()));
            }
            blocks.push(grid);
        }
        if !self.notes.is_empty() {
            blocks.push(self.notes.iter().map(|note| format!("- {}\n", markdown(note))).collect());
        }
        blocks.join("\n")
    }

    fn columns(&self) -> Vec<Column<'_>> {
        let cells = |at| self.rows.iter().map(move |row| row.get(at).cloned().unwrap_or_default());
        (self.header.iter().enumerate())
            .map(|(at, name)| Column { name, cells: cells(at).collect() })
            .filter(|column| column.cells.iter().any(|cell: &Cell| !cell.text.is_empty()))
            .collect()
    }

    fn grid(&self, columns: &[Column], cell: fn(&Cell) -> String) -> comfy_table::Table {
        let mut grid = comfy_table::Table::new();
        grid.load_style(TableStyle::new().header_separator(LineStyle::none().fill('─')));
        grid.set_header(columns.iter().map(|column| plain(column.name)));
        for row in 0..self.rows.len() {
            grid.add_row(columns.iter().map(|column| cell(&column.cells[row])));
        }
        for column in grid.column_iter_mut() {
            column.set_padding((0, GUTTER));
        }
        grid
    }
}

struct Column<'a> {
    name: &'a str,
    cells: Vec<Cell>,
}

impl Column<'_> {
    fn has_figures(&self) -> bool {
        self.cells.iter().any(|cell| matches!(cell.look, Look::Figure | Look::Ratio))
    }

    /// The least that breaks no figure, and no word of the name.
    fn least_width(&self) -> u16 {
        let figures = self.cells.iter().flat_map(|cell| cell.aside.iter().chain([&cell.text]));
        let words = figures.map(String::as_str).chain(self.name.split(' '));
        words.map(|word| word.chars().count() as u16).max().unwrap_or(0)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.columns();
        if !columns.is_empty() {
            let mut grid = self.grid(&columns, |cell| plain(&cell.to_string()));
            let widths = grid.column_max_content_widths();
            let width: usize =
                widths.iter().map(|&width| usize::from(width) + GUTTER as usize).sum();
            if width > TERMINAL_COLUMNS.into() {
                grid = self.grid(&columns, Cell::stacked);
                grid.set_content_arrangement(ContentArrangement::Dynamic);
                grid.set_width(TERMINAL_COLUMNS);
                for (drawn, column) in grid.column_iter_mut().zip(&columns) {
                    if column.has_figures() {
                        let width = Width::Fixed(column.least_width() + GUTTER);
                        drawn.set_constraint(ColumnConstraint::Absolute(width));
                    }
                }
            }
            writeln!(f, "{}{}", wrap(&self.title), grid.trim_fmt())?;
        }
        self.notes.iter().try_for_each(|note| f.write_str(&wrap(&format!("* {note}"))))
    }
}

/// Whole lines that fit a terminal.
pub fn wrap(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let mut grid = comfy_table::Table::new();
    grid.load_style(TableStyle::new()).add_row([plain(text)]);
    grid.set_content_arrangement(ContentArrangement::Dynamic).set_width(TERMINAL_COLUMNS);
    grid.lines().map(|line| format!("{}\n", line.trim())).collect()
}

impl Render for Table {
    fn render(&self) -> Markup {
        let columns = self.columns();
        html! {
            @if !columns.is_empty() {
                div.scrolls { table {
                    @if !self.title.is_empty() { caption { (plain(&self.title)) } }
                    thead { tr { @for column in &columns {
                        th.figure[column.has_figures()] { (plain(column.name)) }
                    } } }
                    tbody { @for row in 0..self.rows.len() {
                        tr { @for column in &columns { (column.cells[row]) } }
                    } }
                } }
            }
            @if !self.notes.is_empty() {
                ul.notes { @for note in &self.notes { li { (plain(note)) } } }
            }
        }
    }
}

impl Cell {
    /// Of the medians. Empty if there is none.
    pub fn ratio(of: &Samples, to: &Samples) -> Self {
        let text = of.ratio_to(to).map(|ratio| format!("{}×", rounded(ratio)));
        Self { text: text.unwrap_or_default(), aside: None, look: Look::Ratio }
    }

    /// Whether a target is met, if that can be told.
    pub(crate) fn verdict(met: Option<bool>) -> Self {
        let look = met.map_or(Look::Text, |met| if met { Look::Met } else { Look::Missed });
        Self { look, ..verdict(met).into() }
    }

    pub(super) fn with_aside(self, aside: Option<&str>) -> Self {
        Self { aside: aside.map(str::to_owned), ..self }
    }

    fn stacked(&self) -> String {
        let lines = [&self.text].into_iter().chain(&self.aside);
        lines.map(|line| plain(line)).collect::<Vec<_>>().join("\n")
    }
}

pub(super) fn verdict(met: Option<bool>) -> &'static str {
    met.map_or("unsettled", |met| if met { "met" } else { "missed" })
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        self.aside.iter().try_for_each(|aside| write!(f, " ({aside})"))
    }
}

impl Render for Cell {
    fn render(&self) -> Markup {
        let class = match self.look {
            Look::Text => None,
            Look::Figure => Some("figure"),
            Look::Ratio => Some("figure ratio"),
            Look::Met => Some("met"),
            Look::Missed => Some("missed"),
        };
        html! {
            td class=[class] {
                (plain(&self.text))
                @if let Some(aside) = &self.aside { " " small { (plain(aside)) } }
            }
        }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<f64> for Cell {
    fn from(value: f64) -> Self {
        Self::from(&Samples::from_iter([value]))
    }
}

impl From<&Samples> for Cell {
    fn from(samples: &Samples) -> Self {
        let ends = samples.range().map(|(least, most)| (rounded(least), rounded(most)));
        Self {
            text: samples.median().map(rounded).unwrap_or_default(),
            aside: ends
                .filter(|ends| ends.0 != ends.1)
                .map(|ends| format!("{}–{}", ends.0, ends.1)),
            look: Look::Figure,
        }
    }
}
