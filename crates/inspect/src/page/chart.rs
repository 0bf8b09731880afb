//! Desired and ready nodes and pending pods over time, as SVG.

use std::time::Duration;

use plimsoll_model::{GoDuration, Time};
use serde::Serialize;

use super::html::Html;

/// The counts from this moment until the next point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Point {
    pub at: Time,
    pub desired: u32,
    pub ready: u32,
    pub pending: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Axis {
    TimeOfDay,
    Elapsed,
}

const LEFT: f64 = 44.0;
const RIGHT: f64 = 916.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 150.0;
const STEPS: u32 = 4;

/// The least round top for a scale of whole numbers in [`STEPS`] steps.
fn ceiling(most: u32) -> u64 {
    let steps = (0..10).flat_map(|power| [1, 2, 3, 5].map(|lead| lead * 10u64.pow(power)));
    steps
        .map(|step| step * u64::from(STEPS))
        .find(|top| *top >= most.into())
        .unwrap_or(u64::MAX)
}

/// Nodes are on the left scale and pods on the right, as one node holds many pods.
pub(super) fn draw(html: &mut Html, points: &[Point], axis: Axis) {
    let (Some(first), Some(last)) = (points.first(), points.last()) else {
        return;
    };
    let span = last
        .at
        .since(first.at)
        .max(Duration::from_secs(STEPS.into()));
    let nodes = ceiling(
        points
            .iter()
            .map(|point| point.desired.max(point.ready))
            .max()
            .unwrap_or(0),
    );
    let pods = ceiling(points.iter().map(|point| point.pending).max().unwrap_or(0));
    html.markup(r#"<p><b class="desired">╍ desired</b> and <b class="ready">━ ready</b> nodes (left); <b class="pending">━ pending</b> pods (right)</p>"#);
    html.markup(r#"<svg viewBox="0 0 960 172" role="img" aria-label="Desired nodes, ready nodes and pending pods over time">"#);
    for step in 0..=STEPS {
        let share = f64::from(step) / f64::from(STEPS);
        let (x, y) = (
            LEFT + share * (RIGHT - LEFT),
            BOTTOM - share * (BOTTOM - TOP),
        );
        html.markup(r#"<line x1=""#)
            .text(LEFT)
            .markup(r#"" x2=""#)
            .text(RIGHT)
            .markup(r#"" y1=""#)
            .text(y)
            .markup(r#"" y2=""#)
            .text(y)
            .markup(r#""/>"#);
        label(
            html,
            (LEFT - 8.0, y + 4.0),
            "end",
            (nodes as f64 * share).to_string(),
        );
        label(
            html,
            (RIGHT + 8.0, y + 4.0),
            "start",
            (pods as f64 * share).to_string(),
        );
        let elapsed = Duration::from_secs(span.mul_f64(share).as_secs());
        let time = match axis {
            Axis::TimeOfDay => (first.at + elapsed)
                .timestamp()
                .strftime("%H:%M:%S")
                .to_string(),
            Axis::Elapsed => GoDuration(elapsed).to_string(),
        };
        label(html, (x, BOTTOM + 18.0), "middle", time);
    }
    let mut line = |class, top: u64, value: fn(&Point) -> u32| {
        let x =
            |point: &Point| LEFT + point.at.since(first.at).div_duration_f64(span) * (RIGHT - LEFT);
        let y = |point: &Point| BOTTOM - f64::from(value(point)) / top as f64 * (BOTTOM - TOP);
        let steps: String = points
            .iter()
            .map(|point| format!("H{:.1}V{:.1}", x(point), y(point)))
            .collect();
        html.markup(r#"<path class=""#)
            .markup(class)
            .markup(r#"" d=""#)
            .text(format!("M{LEFT} {:.1}{steps}H{RIGHT}", y(first)))
            .markup(r#""/>"#);
    };
    line("pending", pods, |point| point.pending);
    line("ready", nodes, |point| point.ready);
    line("desired", nodes, |point| point.desired);
    html.markup("</svg>");
}

fn label(html: &mut Html, (x, y): (f64, f64), anchor: &'static str, text: String) {
    html.markup(r#"<text x=""#)
        .text(x)
        .markup(r#"" y=""#)
        .text(y)
        .markup(r#"" text-anchor=""#)
        .markup(anchor)
        .markup(r#"">"#)
        .text(text)
        .markup("</text>");
}
