//! Where the lines and labels of a chart over time go.

use std::{fmt::Write, time::Duration};

use plimsoll_model::{GoDuration, Time};
use serde::Serialize;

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
    /// From this moment.
    TimeOfDay(Time),
    Elapsed,
}

const LEFT: f64 = 52.0;
const RIGHT: f64 = 916.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 150.0;
const STEPS: u32 = 4;

pub(super) struct Series {
    /// For the legend.
    pub name: Option<&'static str>,
    pub class: String,
    pub on_right: bool,
    /// Seconds from the start, and the value from then on.
    pub steps: Vec<(f64, f64)>,
}

#[derive(Serialize)]
pub(super) struct Chart {
    title: &'static str,
    left: f64,
    right: f64,
    bottom: f64,
    ticks: Vec<Tick>,
    lines: Vec<Line>,
}

/// The same share of each scale.
#[derive(Serialize)]
struct Tick {
    x: f64,
    time: String,
    y: f64,
    left: String,
    right: Option<String>,
}

#[derive(Serialize)]
struct Line {
    name: Option<&'static str>,
    class: String,
    path: String,
}

impl Chart {
    /// Nodes are on the left scale and pods on the right, as one node holds many pods.
    pub fn of_counts(points: &[Point], axis: Axis) -> Option<Self> {
        let (first, last) = points.first().zip(points.last())?;
        let seconds = |point: &Point| point.at.since(first.at).as_secs_f64();
        let series = |name, class: &str, on_right, value: fn(&Point) -> u32| Series {
            name: Some(name),
            class: class.into(),
            on_right,
            steps: points
                .iter()
                .map(|it| (seconds(it), value(it).into()))
                .collect(),
        };
        let series = [
            series("pending pods (right)", "pending", true, |it| it.pending),
            series("ready nodes", "ready", false, |it| it.ready),
            series("desired nodes", "desired", false, |it| it.desired),
        ];
        Some(Self::new(
            "Nodes and pending pods",
            "",
            &series,
            seconds(last),
            axis,
        ))
    }

    /// Values with no `unit` are counts.
    pub fn new(
        title: &'static str,
        unit: &str,
        series: &[Series],
        seconds: f64,
        axis: Axis,
    ) -> Self {
        let span = seconds.max(STEPS.into());
        let top = |on_right: bool| {
            let on_side = series.iter().filter(|it| it.on_right == on_right);
            let most = on_side
                .flat_map(|it| &it.steps)
                .map(|it| it.1)
                .reduce(f64::max)?;
            Some(ceiling(most, if unit.is_empty() { 0 } else { -2 }))
        };
        let (left, right) = (top(false).unwrap_or(STEPS.into()), top(true));
        let tick = |step: u32| {
            let share = f64::from(step) / f64::from(STEPS);
            let label = |top: f64| format!("{unit}{}", (top * share * 100.0).round() / 100.0);
            let elapsed = Duration::from_secs((span * share) as u64);
            let pattern = if span < 86_400.0 {
                "%H:%M:%S"
            } else {
                "%b %d %H:%M"
            };
            Tick {
                x: LEFT + share * (RIGHT - LEFT),
                time: match axis {
                    Axis::TimeOfDay(start) => {
                        (start + elapsed).timestamp().strftime(pattern).to_string()
                    }
                    Axis::Elapsed => GoDuration(elapsed).to_string(),
                },
                y: BOTTOM - share * (BOTTOM - TOP),
                left: label(left),
                right: right.map(label),
            }
        };
        let line = |series: &Series| Line {
            name: series.name,
            class: series.class.clone(),
            path: path(
                &series.steps,
                span,
                right.filter(|_| series.on_right).unwrap_or(left),
            ),
        };
        Self {
            title,
            left: LEFT,
            right: RIGHT,
            bottom: BOTTOM,
            ticks: (0..=STEPS).map(tick).collect(),
            lines: series.iter().map(line).collect(),
        }
    }
}

/// The least round top for a scale of [`STEPS`] steps, each at least ten to the `least_power`.
fn ceiling(most: f64, least_power: i32) -> f64 {
    let steps = (least_power..15)
        .flat_map(|power| [1.0, 2.0, 3.0, 5.0].map(|lead| lead * 10f64.powi(power)));
    let mut tops = steps.map(|step| step * f64::from(STEPS));
    tops.find(|top| *top >= most).unwrap_or(most)
}

/// Steps that fall on one column of the drawing become its extremes, so a long run stays small.
fn path(steps: &[(f64, f64)], span: f64, top: f64) -> String {
    let x = |step: &(f64, f64)| (LEFT + step.0 / span * (RIGHT - LEFT)).round();
    let y = |step: &(f64, f64)| BOTTOM - step.1 / top * (BOTTOM - TOP);
    let mut level = steps.first().map_or(BOTTOM, y);
    let mut path = format!("M{LEFT} {level:.1}");
    for column in steps.chunk_by(|a, b| x(a) == x(b)) {
        let levels = || column.iter().map(y);
        let visited = [
            levels().reduce(f64::min),
            levels().reduce(f64::max),
            levels().next_back(),
        ];
        for next in visited.into_iter().flatten() {
            if std::mem::replace(&mut level, next) != next {
                let _ = write!(path, "H{}V{next:.1}", x(&column[0]));
            }
        }
    }
    format!("{path}H{RIGHT}")
}
