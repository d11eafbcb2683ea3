//! Draws bars and lines as SVG, on white so that they can be read on a dark page.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::Plot;
use crate::report::Samples;

const WIDTH: u32 = 640;
pub const TITLE_HEIGHT: u32 = 36;
const AXIS_HEIGHT: u32 = 44;
pub const INK: RGBColor = RGBColor(0x1c, 0x24, 0x30);
pub const GRID: RGBColor = RGBColor(0xdf, 0xe3, 0xe8);
/// The least latency that is recorded. Zero has no place on a log axis.
const LEAST_MS: f64 = 0.001;

pub struct Series<T> {
    pub label: String,
    pub colour: RGBColor,
    pub data: T,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marks {
    Lines,
    Dots,
    Both,
}

/// Logarithmic, from its first tick to its last.
pub struct Axis {
    pub name: &'static str,
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// Ticks at 1, 2 and 5 times the powers of ten, or at the powers alone if those would crowd.
    pub fn around(name: &'static str, values: impl Iterator<Item = f64>) -> Self {
        let (least, most) = Samples::from_iter(values).range().unwrap_or((1.0, 1.0));
        let steps: &[f64] = if most / least > 1000.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        // Dividing last keeps 0.005 from being printed with a trail of digits.
        let ticks =
            (0..24).flat_map(|power| steps.iter().map(move |step| step * 10f64.powi(power) / 1e3));
        let first = ticks.clone().take_while(|&tick| tick <= least).last().unwrap_or(LEAST_MS);
        let last = ticks.clone().find(|&tick| tick >= most && tick > first).unwrap_or(f64::MAX);
        let ticks = ticks.filter(|tick| (first..=last).contains(tick));
        Self { name, ticks: ticks.map(|tick| (tick, short(tick))).collect() }
    }

    fn places(&self) -> Vec<f64> {
        self.ticks.iter().map(|&(at, _)| at).collect()
    }

    fn label(&self, place: f64) -> String {
        self.ticks.iter().filter(|(at, _)| *at == place).map(|(_, label)| label.as_str()).collect()
    }
}

fn short(tick: f64) -> String {
    match tick {
        1e6.. => format!("{}M", tick / 1e6),
        1e4.. => format!("{}k", tick / 1e3),
        _ => tick.to_string(),
    }
}

pub fn bars(title: &str, unit: &str, bars: &[Series<Samples>]) -> Result<Plot> {
    let most =
        bars.iter().filter_map(|bar| bar.data.range()).fold(1.0, |most, range| range.1.max(most));
    let longest = bars.iter().map(|bar| bar.label.chars().count()).max().unwrap_or(0);
    let count = bars.len() as u32;
    canvas(title, (WIDTH, TITLE_HEIGHT + count * 34 + AXIS_HEIGHT + 8), |area| {
        let mut chart = ChartBuilder::on(area)
            .margin_top(TITLE_HEIGHT)
            .margin_left(longest.min(44) as u32 * 13 / 2 + 24)
            .margin_right(24)
            .margin_bottom(8)
            .x_label_area_size(AXIS_HEIGHT)
            .build_cartesian_2d(0.0..most * 1.05, 0.0..f64::from(count))?;
        (chart.configure_mesh().disable_y_mesh().max_light_lines(0).x_labels(7))
            .bold_line_style(GRID)
            .axis_style(GRID)
            .label_style(font(HPos::Center))
            .x_label_formatter(&|&tick| short((tick * 1e3).round() / 1e3))
            .x_desc(unit)
            .draw()?;
        for (row, bar) in bars.iter().rev().enumerate() {
            let y = row as f64 + 0.5;
            let (left, middle) = chart.backend_coord(&(0.0, y));
            area.draw_text(&bar.label, &font(HPos::Right), (left - 8, middle))?;
            let Some((median, (least, most))) = bar.data.median().zip(bar.data.range()) else {
                continue;
            };
            let corners = [(0.0, y + 0.33), (median, y - 0.33)];
            chart.draw_series([Rectangle::new(corners, bar.colour.filled())])?;
            if least < most {
                let cap = |x| [(x, y), (x, y - 0.15), (x, y + 0.15), (x, y)];
                let whisker = [cap(least), cap(most)].concat();
                // The white edge keeps it visible over a dark bar.
                let strokes = [WHITE.stroke_width(3), INK.stroke_width(1)];
                chart
                    .draw_series(strokes.map(|stroke| PathElement::new(whisker.clone(), stroke)))?;
            }
        }
        Ok(())
    })
}

/// Each point's second part is in milliseconds. `None` if there are no points.
pub fn latencies(
    title: &str,
    x: &Axis,
    mut lines: Vec<Series<Vec<(f64, f64)>>>,
    marks: Marks,
) -> Result<Option<Plot>> {
    const CHART_HEIGHT: u32 = 330;
    const LEGEND_ROW_HEIGHT: u32 = 18;

    lines.retain(|line| !line.data.is_empty());
    if lines.is_empty() {
        return Ok(None);
    }
    lines
        .iter_mut()
        .flat_map(|line| &mut line.data)
        .for_each(|point| point.1 = point.1.max(LEAST_MS));
    let y =
        Axis::around("Milliseconds", lines.iter().flat_map(|line| &line.data).map(|point| point.1));
    let scale = |axis: &Axis| {
        let places = axis.places();
        (places[0]..places[places.len() - 1]).log_scale().with_key_points(places)
    };
    let legend_height = lines.len().div_ceil(2) as u32 * LEGEND_ROW_HEIGHT + 12;
    let plot = canvas(title, (WIDTH, CHART_HEIGHT + legend_height), |area| {
        let mut chart = ChartBuilder::on(area)
            .margin_top(TITLE_HEIGHT + 6)
            .margin_left(8)
            .margin_right(28)
            .margin_bottom(legend_height)
            .x_label_area_size(AXIS_HEIGHT)
            .y_label_area_size(60)
            .build_cartesian_2d(scale(x), scale(&y))?;
        (chart.configure_mesh().bold_line_style(GRID).axis_style(GRID))
            .label_style(font(HPos::Center))
            .x_label_formatter(&|&place| x.label(place))
            .y_label_formatter(&|&place| y.label(place))
            .x_desc(x.name)
            .y_desc(y.name)
            .draw()?;
        for (index, Series { label, colour, data }) in (0..).zip(&lines) {
            let stroke = colour.stroke_width(2);
            if marks != Marks::Dots {
                chart.draw_series([PathElement::new(data.clone(), stroke)])?;
            }
            let dots = data.iter().filter(|_| marks != Marks::Lines || data.len() == 1);
            chart.draw_series(dots.map(|&point| Circle::new(point, 3, colour.filled())))?;

            let left = (68 + index % 2 * 284) as i32;
            let middle = (CHART_HEIGHT + 14 + index / 2 * LEGEND_ROW_HEIGHT) as i32;
            let key = [(left, middle), (left + 18, middle)];
            area.draw(&PathElement::new(key, colour.stroke_width(4)))?;
            area.draw_text(label, &font(HPos::Left), (left + 24, middle))?;
        }
        Ok(())
    });
    plot.map(Some)
}

pub fn canvas(
    title: &str,
    size: (u32, u32),
    draw: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> Result<()>,
) -> Result<Plot> {
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        area.fill(&WHITE)?;
        let bold = ("sans-serif", 17, FontStyle::Bold).into_font().color(&INK);
        area.draw_text(title, &bold, (8, 10))?;
        draw(&area)?;
        area.present()?;
    }
    Ok(Plot { title: title.to_owned(), svg })
}

pub fn font(side: HPos) -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&INK).pos(Pos::new(side, VPos::Center))
}
