//! What came of a run, for people and for CI.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

/// What came of one case.
#[derive(Debug)]
pub(crate) struct Row {
    pub name: String,
    /// Which AWS served it.
    pub cloud: &'static str,
    pub time: Duration,
    pub failures: Vec<String>,
    /// Holds the evidence, if it failed.
    pub folder: PathBuf,
}

impl Row {
    pub(super) fn passed(&self) -> bool {
        self.failures.is_empty()
    }

    fn verdict(&self) -> &'static str {
        if self.passed() { "ok" } else { "FAILED" }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}: {} in {} s",
            self.name,
            self.verdict(),
            self.time.as_secs()
        )?;
        for line in self.failures.iter().flat_map(|failure| failure.lines()) {
            write!(f, "\n    {line}")?;
        }
        if !self.passed() {
            write!(
                f,
                "\n    logs, cloud calls and objects: {}",
                self.folder.display()
            )?;
        }
        Ok(())
    }
}

pub(super) fn table(rows: &[Row]) -> String {
    let width = rows
        .iter()
        .map(|row| row.name.len())
        .fold("SCENARIO".len(), usize::max);
    let mut lines = vec![format!(
        "{:width$}  {:8}  {:>6}  RESULT",
        "SCENARIO", "AWS", "TIME"
    )];
    lines.extend(rows.iter().map(|row| {
        format!(
            "{:width$}  {:8}  {:>4} s  {}",
            row.name,
            row.cloud,
            row.time.as_secs(),
            row.verdict()
        )
    }));
    let passed = rows.iter().filter(|row| row.passed()).count();
    lines.push(format!("\n{passed} passed, {} failed", rows.len() - passed));
    lines.join("\n")
}

pub(super) fn junit(rig: &str, rows: &[Row]) -> anyhow::Result<String> {
    let mut suite = TestSuite::new(rig);
    for row in rows {
        let mut status = TestCaseStatus::success();
        if let Some(first) = row.failures.first() {
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status
                .set_message(first.as_str())
                .set_description(row.to_string());
        }
        let mut case = TestCase::new(row.name.as_str(), status);
        case.set_classname(rig)
            .set_time(row.time)
            .add_property(("aws", row.cloud));
        suite.add_test_case(case);
    }
    let mut report = Report::new("plimsoll-e2e");
    report.add_test_suite(suite);
    Ok(report.to_string()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows() -> [Row; 2] {
        let row = |name: &str, cloud, seconds, failures: &[&str]| Row {
            name: name.into(),
            cloud,
            time: Duration::from_secs(seconds),
            failures: failures.iter().map(|&failure| failure.into()).collect(),
            folder: name.into(),
        };
        [
            row("windows-eni", "emulator", 41, &[]),
            row("late", "fake", 102, &["desired < 3"]),
        ]
    }

    #[test]
    fn the_table_shows_who_served_and_what_failed() {
        let expected = "\
SCENARIO     AWS         TIME  RESULT
windows-eni  emulator    41 s  ok
late         fake       102 s  FAILED

1 passed, 1 failed";
        assert_eq!(table(&rows()), expected);
    }

    #[test]
    fn junit_counts_and_escapes_failures() {
        let xml = junit("kind", &rows()).unwrap();
        assert!(
            xml.contains(r#"tests="2""#) && xml.contains(r#"failures="1""#),
            "{xml}"
        );
        assert!(
            xml.contains(r#"<failure message="desired &lt; 3">"#),
            "{xml}"
        );
    }
}
