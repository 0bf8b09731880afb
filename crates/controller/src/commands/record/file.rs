//! A scenario that grows at its end, and can be played after every write.

use std::{
    fs::File,
    io::{self, Seek, Write},
    os::unix::fs::FileExt,
    time::Duration,
};

use plimsoll_scenario::{Recorded, Scenario, Step};
use rustix::fs::{OFlags, fcntl_getfl};
use serde::Serialize;

use crate::output::{Format, without_controls};

/// How often a stream says that time has passed while nothing happens.
const HEARTBEAT: Duration = Duration::from_mins(1);

/// The timeline comes last, one step to a line. After it comes the ending: the time so far and what
/// was measured. In a file each write replaces the ending; a stream gets it only once.
pub struct GrowingScenario {
    out: File,
    format: Format,
    /// Where the ending starts in a file, and what it is.
    ending: Option<(u64, String)>,
    last_step: Duration,
}

impl GrowingScenario {
    pub fn begin(mut out: File, format: Format, mut scenario: Scenario) -> io::Result<Self> {
        let first = [
            vec![Step::At(Duration::ZERO)],
            std::mem::take(&mut scenario.timeline),
        ]
        .concat();
        let head = match format {
            Format::Text => format!(
                "{}timeline:\n",
                scenario
                    .to_yaml()
                    .map_err(|it| io::Error::other(it.to_string()))?
            ),
            Format::Json => {
                let mut fields = serde_json::to_value(&scenario)?;
                fields
                    .as_object_mut()
                    .map(|fields| fields.shift_remove("timeline"));
                format!(
                    "{},\n\"timeline\": [\n",
                    json(&fields)?.strip_suffix('}').unwrap_or_default()
                )
            }
        };
        let can_rewrite = out.metadata()?.is_file() && !fcntl_getfl(&out)?.contains(OFlags::APPEND);
        let mut file = Self {
            ending: can_rewrite
                .then(|| out.stream_position())
                .transpose()?
                .map(|at| (at, String::new())),
            out,
            format,
            last_step: Duration::ZERO,
        };
        file.write(
            head + &file.lines(&first)?,
            Duration::ZERO,
            &Recorded::default(),
        )?;
        Ok(file)
    }

    pub fn add(&mut self, now: Duration, steps: Vec<Step>, measured: &Recorded) -> io::Result<()> {
        let mut text = String::new();
        if !steps.is_empty() || self.ending.is_none() && now >= self.last_step + HEARTBEAT {
            text = self.lines(&[vec![Step::At(now)], steps].concat())?;
            self.last_step = now;
        }
        self.write(text, now, measured)
    }

    pub fn finish(
        mut self,
        now: Duration,
        steps: Vec<Step>,
        measured: &Recorded,
    ) -> io::Result<()> {
        self.add(now, steps, measured)?;
        match &self.ending {
            Some((start, ending)) => {
                // Whoever shares the file's offset, such as a shell, goes on after the ending.
                self.out
                    .seek(io::SeekFrom::Start(start + ending.len() as u64))?;
                self.out.sync_all()
            }
            None => self
                .out
                .write_all((self.ending(now, measured)? + "\n").as_bytes()),
        }
    }

    fn lines(&self, steps: &[Step]) -> io::Result<String> {
        let line = |step| {
            Ok(match self.format {
                Format::Text => format!("- {}\n", json(step)?),
                Format::Json => format!("{},\n", json(step)?),
            })
        };
        steps.iter().map(line).collect()
    }

    fn ending(&self, now: Duration, measured: &Recorded) -> io::Result<String> {
        let (last, measured) = (json(&Step::At(now))?, json(measured)?);
        Ok(match self.format {
            Format::Text => format!("- {last}\nrecorded: {measured}"),
            Format::Json => format!("{last}],\n\"recorded\": {measured}}}"),
        })
    }

    /// One call, so that a kill finds the file as it was or as it is to be.
    fn write(&mut self, text: String, now: Duration, measured: &Recorded) -> io::Result<()> {
        let new = self.ending(now, measured)?;
        let Some((start, old)) = &mut self.ending else {
            return self.out.write_all(text.as_bytes());
        };
        let new = format!("{new:<0$}\n", old.len().saturating_sub(text.len() + 1));
        if let Err(error) = self
            .out
            .write_all_at(format!("{text}{new}").as_bytes(), *start)
        {
            // The disk may be full. What was there takes no more room than it did.
            self.out.set_len(*start + old.len() as u64)?;
            self.out.write_all_at(old.as_bytes(), *start)?;
            return Err(error);
        }
        (*start, *old) = (*start + text.len() as u64, new);
        Ok(())
    }
}

fn json(value: &impl Serialize) -> io::Result<String> {
    Ok(without_controls(serde_json::to_string(value)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_can_be_played_after_every_write_and_a_stream_at_its_end() {
        for (format, appends) in [
            (Format::Text, false),
            (Format::Json, false),
            (Format::Text, true),
            (Format::Json, true),
        ] {
            let named = tempfile::NamedTempFile::new().unwrap();
            let out = File::options()
                .write(true)
                .append(appends)
                .open(named.path())
                .unwrap();
            let load = || plimsoll_scenario::load(named.path()).unwrap().remove(0);
            let mut file = GrowingScenario::begin(out, format, Scenario::new("r")).unwrap();
            let mut measured = Recorded::default();
            // The ending grows, and then shrinks.
            for (seconds, cost, steps) in [(61, 0.123456, 1), (119, 0.234567, 0), (180, 1.0, 0)] {
                measured.cost = Some(cost);
                let now = Duration::from_secs(seconds);
                file.add(now, vec![Step::Delete(Vec::new()); steps], &measured)
                    .unwrap();
                match (appends, format) {
                    (false, _) => {
                        assert_eq!((load().longest(), load().recorded), (now, Some(measured)))
                    }
                    (true, Format::Text) => assert!(load().longest() + HEARTBEAT > now),
                    (true, Format::Json) => {}
                }
            }
            file.finish(Duration::from_secs(200), Vec::new(), &measured)
                .unwrap();
            assert_eq!(
                (load().longest().as_secs(), load().recorded),
                (200, Some(measured))
            );
            assert!(load().timeline.contains(&Step::Delete(Vec::new())));
        }
    }
}
