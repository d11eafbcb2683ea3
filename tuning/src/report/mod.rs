//! Writes the results: `report.html`, `results.json`, the plots and, after a search, `server.toml`.

mod json;
mod method;
mod out;
mod plots;
mod settings_file;
mod sweep;
mod tables;
#[cfg(test)]
mod tests;
mod tuning;
mod verdict;

use anyhow::Result;
use maud::{Markup, html};
use serde_json::Value;
use skidway_bench::report::plot::Plot;

pub(crate) use self::method::Method;
pub(crate) use self::out::Out;
pub(crate) use self::sweep::write_sweep;
pub(crate) use self::tables::drive_in_brief;
pub(crate) use self::tuning::write_tuning;

struct Plots {
    latency_by_risk: Option<Plot>,
    /// By setting.
    effects: Vec<(&'static str, Plot)>,
}

impl Plots {
    fn sections(&self) -> [(&'static str, Markup); 2] {
        [
            ("Latency and risk", html! { @if let Some(plot) = &self.latency_by_risk { (plot) } }),
            (
                "Each setting",
                html! {
                    p { "A bar is the median of the runs, and its line their range." }
                    @for (_, plot) in &self.effects { (plot) }
                },
            ),
        ]
    }
}

/// Gives a line that says where they are.
fn save(out: &Out, page: &str, results: &Value, plots: &Plots) -> Result<String> {
    out.write("results.json", &format!("{results:#}\n"))?;
    out.write("report.html", page)?;
    let by_risk = plots.latency_by_risk.iter().map(|plot| ("latency-by-risk", plot));
    for (name, plot) in by_risk.chain(plots.effects.iter().map(|(name, plot)| (*name, plot))) {
        out.write(&format!("{name}.svg"), &plot.svg)?;
    }
    Ok(format!("The report is {:?}.\n", out.path("report.html")))
}
