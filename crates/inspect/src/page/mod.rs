//! Self-contained HTML: the controller's status page, and the reports of simulations.
//!
//! There is no script and no outside asset. The templates escape every name and message.

mod chart;
mod status;

use std::sync::LazyLock;

pub use chart::Point;
use chart::{Axis, Chart, Series};
use minijinja::{Environment, UndefinedBehavior, Value, context};
use plimsoll_model::Printable;
pub use status::{Entry, FullStatus, StatusPage};

use crate::{Comparison, Outcome};

pub const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_trim_blocks(true);
    for (name, source) in [
        ("style.css", include_str!("templates/style.css")),
        ("base.html", include_str!("templates/base.html")),
        ("parts.html", include_str!("templates/parts.html")),
        ("status.html", include_str!("templates/status.html")),
        ("simulation.html", include_str!("templates/simulation.html")),
        ("comparison.html", include_str!("templates/comparison.html")),
    ] {
        templates
            .add_template(name, source)
            .expect("the built-in templates are well formed");
    }
    templates
});

fn render(template: &str, values: Value) -> String {
    let page = TEMPLATES
        .get_template(template)
        .and_then(|it| it.render(values));
    let page = page.expect("the built-in templates use only the values that they are given");
    // A slash needs no escaping, and people search a page's source for `NAMESPACE/NAME`.
    let page = page.replace("&#x2f;", "/");
    page.split('\n')
        .map(|line| format!("{}\n", Printable(line)))
        .collect()
}

/// One simulated scenario.
#[doc(alias = "SimulationReport")]
pub struct Story<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub passed: bool,
    pub series: Vec<Point>,
    /// The timeline, figures and verdict.
    pub text: String,
}

pub fn simulation_report(stories: &[Story<'_>]) -> String {
    let story = |story: &Story<'_>| {
        context! {
            name => story.name,
            description => story.description,
            passed => story.passed,
            chart => Chart::of_counts(&story.series, Axis::Elapsed),
            lines => story.text.lines().collect::<Vec<_>>(),
        }
    };
    let stories: Vec<_> = stories.iter().map(story).collect();
    render("simulation.html", context! { stories })
}

pub fn comparison_report(comparison: &Comparison) -> String {
    let chart = |title, unit, value: fn(&(f64, f64, usize)) -> f64| {
        let series = |(place, run): (usize, &Outcome)| Series {
            name: None,
            class: format!("run-{}", place % 10),
            on_right: false,
            steps: run.series.iter().map(|it| (it.0, value(it))).collect(),
        };
        let series: Vec<_> = comparison.runs.iter().enumerate().map(series).collect();
        Chart::new(title, unit, &series, comparison.seconds, Axis::Elapsed)
    };
    let charts = [
        chart("Cost an hour", "$", |it| it.1),
        chart("Pending pods", "", |it| it.2 as f64),
    ];
    let values = context! {
        headline => comparison.headline(),
        heads => Comparison::HEADS,
        rows => comparison.rows(),
        caveats => comparison.caveats(),
        advice => comparison.advice(),
        charts,
    };
    render("comparison.html", values)
}
