//! Latency against data at risk, and one setting's effect on every figure.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use skidway_bench::report::plot::Plot;
use skidway_bench::report::plot::draw::{self, Axis, GRID, INK, Marks, Series, TITLE_HEIGHT, font};
use skidway_bench::report::rounded;

use crate::reading::{Figure, Runs};

pub(super) const CHOSEN: RGBColor = RGBColor(0x14, 0x71, 0x3d);
pub(super) const BASE: RGBColor = RGBColor(0x0b, 0x2a, 0x66);
pub(super) const OTHER: RGBColor = RGBColor(0x6c, 0xa6, 0xee);
pub(super) const RULED_OUT: RGBColor = RGBColor(0xf0, 0x7c, 0x12);

const PANELS_ACROSS: usize = 4;
const LABEL_WIDTH: i32 = 130;
const PANEL_WIDTH: i32 = 200;
/// The rest of a panel is for its numbers.
const BAR_WIDTH: i32 = 130;
const ROW_HEIGHT: i32 = 22;
const HEADING_HEIGHT: i32 = 36;

/// Runs under one label.
pub(super) type Group<'a> = Series<Runs<'a>>;

/// A dot for each run.
pub(super) fn latency_by_risk(groups: &[Group]) -> Result<Option<Plot>> {
    let risks = groups.iter().flat_map(|it| it.data.values(Figure::UnsyncedBytes));
    let risks = Vec::from_iter(risks.filter(|&kib| kib > 0.0));
    let mut axis = Axis::around("KiB that a power cut could take", risks.into_iter());
    // Zero has no place on a log axis, so it gets one of its own.
    let zero = axis.ticks[0].0 / 4.0;
    axis.ticks.insert(0, (zero, "none".to_owned()));
    axis.ticks.insert(0, (zero / 1.5, String::new()));
    let dots = groups.iter().map(|Series { label, colour, data }| {
        let data = data.0.iter().map(|it| (it.unsynced_kib.max(zero), it.p99_ms)).collect();
        Series { label: label.clone(), colour: *colour, data }
    });
    draw::latencies("Acknowledgement p99 against data at risk", &axis, dots.collect(), Marks::Dots)
}

/// A panel for each figure, with a bar for each group's median and a line for its range.
pub(super) fn effect(title: &str, groups: &[Group]) -> Result<Plot> {
    let band_height = HEADING_HEIGHT + groups.len() as i32 * ROW_HEIGHT;
    let bands = Figure::ALL.chunks(PANELS_ACROSS);
    let width = LABEL_WIDTH + PANELS_ACROSS as i32 * PANEL_WIDTH;
    let height = TITLE_HEIGHT as i32 + bands.len() as i32 * band_height + ROW_HEIGHT / 2;
    draw::canvas(title, (width as u32, height as u32), |area| {
        for (band, figures) in (0..).zip(bands) {
            let top = TITLE_HEIGHT as i32 + band * band_height;
            for (row, group) in (0..).zip(groups) {
                area.draw_text(
                    &group.label,
                    &font(HPos::Right),
                    (LABEL_WIDTH - 8, middle(top, row)),
                )?;
            }
            for (column, &figure) in (0..).zip(figures) {
                panel(area, (LABEL_WIDTH + column * PANEL_WIDTH, top), figure, groups)?;
            }
        }
        Ok(())
    })
}

fn panel(
    area: &DrawingArea<SVGBackend, Shift>,
    (left, top): (i32, i32),
    figure: Figure,
    groups: &[Group],
) -> Result<()> {
    area.draw_text(&figure.heading(), &font(HPos::Left), (left, top + HEADING_HEIGHT / 2 + 4))?;
    let (first, bottom) = (top + HEADING_HEIGHT, middle(top, groups.len() as i32) - ROW_HEIGHT / 2);
    area.draw(&PathElement::new([(left, first), (left, bottom)], GRID))?;

    // One stall must not flatten every bar, so a range is cut off where it leaves the panel.
    let greatest = |of: fn(&Runs, Figure) -> Option<f64>| {
        groups.iter().filter_map(|it| of(&it.data, figure)).fold(f64::MIN_POSITIVE, f64::max)
    };
    let full = greatest(|it, of| it.most(of)).min(2.0 * greatest(|it, of| it.median(of)));
    let x = |value: f64| left + ((value / full).min(1.0) * f64::from(BAR_WIDTH)) as i32;
    for (row, group) in (0..).zip(groups) {
        let (samples, y) = (group.data.samples(figure), middle(top, row));
        let Some((median, (least, most))) = samples.median().zip(samples.range()) else { continue };
        area.draw(&Rectangle::new([(left, y - 7), (x(median), y + 7)], group.colour.filled()))?;
        for stroke in [WHITE.stroke_width(3), INK.stroke_width(1)] {
            area.draw(&PathElement::new([(x(least), y), (x(most), y)], stroke))?;
        }
        area.draw_text(&rounded(median), &font(HPos::Left), (x(most) + 5, y))?;
    }
    Ok(())
}

fn middle(top: i32, row: i32) -> i32 {
    top + HEADING_HEIGHT + row * ROW_HEIGHT + ROW_HEIGHT / 2
}
