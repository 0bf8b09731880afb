//! Log lines in klog's text and JSON forms, which existing log pipelines already parse.

use std::{
    fmt::{self, Write as _},
    fs::File,
    io::Write,
    sync::{Mutex, PoisonError},
};

use plimsoll_flags::{Config, LogFormat, LogSeverity, Logging};
use serde_json::{Map, Value};
use tracing::{Event, Level, Metadata, Subscriber, field::Field, level_filters::LevelFilter};
use tracing_subscriber::{
    Layer,
    layer::{Context, SubscriberExt},
};

use crate::error::Error;

/// Starts the log, and opens it with what there is to say about the flags.
pub fn start(config: &Config) -> Result<(), Error> {
    let log = Log::new(&config.logging)?;
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(log))
        .map_err(Error::failed)?;
    for warning in &config.warnings {
        tracing::warn!("{warning}");
    }
    Ok(())
}

struct Log {
    settings: Logging,
    file: Option<Mutex<File>>,
}

impl Log {
    fn new(settings: &Logging) -> Result<Self, Error> {
        let file = settings.active_file().map(|path| {
            let file = File::options().create(true).append(true).open(path);
            file.map_err(|error| {
                Error::Usage(format!(
                    "cannot open --log-file {}: {error}",
                    path.display()
                ))
            })
        });
        Ok(Self {
            settings: settings.clone(),
            file: file.transpose()?.map(Mutex::new),
        })
    }

    fn own_level(&self) -> Level {
        match self.settings.verbosity {
            ..=4 => Level::INFO,
            5..=6 => Level::DEBUG,
            7.. => Level::TRACE,
        }
    }

    fn line(&self, event: &Event<'_>) -> String {
        let mut fields = Map::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let text = format!("{value:?}");
            let unquoted =
                (field.name() != "message").then(|| serde_json::from_str::<String>(&text).ok());
            fields.insert(
                field.name().into(),
                unquoted.flatten().unwrap_or(text).into(),
            );
        });
        let message = fields.shift_remove("message").unwrap_or_default();
        let (metadata, now) = (event.metadata(), jiff::Timestamp::now());
        let file = metadata
            .file()
            .and_then(|path| path.rsplit('/').next())
            .unwrap_or_default();
        let caller = format!("{file}:{}", metadata.line().unwrap_or(0));
        let (_, letter, name) = severity(metadata);
        if self.settings.format == LogFormat::Json {
            let mut line = Map::new();
            line.insert("ts".into(), (now.as_microsecond() as f64 / 1000.0).into());
            line.insert("level".into(), name.into());
            line.insert("caller".into(), caller.into());
            line.insert("msg".into(), message);
            line.extend(fields);
            return format!("{}\n", Value::Object(line));
        }
        let mut text = message.as_str().unwrap_or_default().to_owned();
        // A decision's message is whole; its fields are there for queries on JSON.
        if !fields.contains_key("kind") {
            text.extend(fields.iter().map(|(key, value)| format!(" {key}={value}")));
        }
        let mut line = String::new();
        if !self.settings.skip_headers {
            let _ = write!(
                line,
                "{letter}{} {:>7} {caller}] ",
                now.strftime("%m%d %H:%M:%S%.6f"),
                std::process::id()
            );
        }
        format!("{line}{}\n", plimsoll_model::Printable(text))
    }

    fn append(&self, file: &mut File, line: &str) -> std::io::Result<()> {
        let limit = self.settings.file_max_megabytes.saturating_mul(1 << 20);
        if limit > 0 && file.metadata()?.len() >= limit {
            file.set_len(0)?;
        }
        file.write_all(line.as_bytes())
    }
}

fn severity(metadata: &Metadata<'_>) -> (LogSeverity, char, &'static str) {
    match *metadata.level() {
        Level::ERROR => (LogSeverity::Error, 'E', "error"),
        Level::WARN => (LogSeverity::Warning, 'W', "warning"),
        Level::INFO => (LogSeverity::Info, 'I', "info"),
        _ => (LogSeverity::Info, 'I', "debug"),
    }
}

impl<S: Subscriber> Layer<S> for Log {
    /// Libraries are left out at any verbosity. Their detail holds tokens, keys and user data, and
    /// their warnings repeat for every request what Plimsoll says once.
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        metadata.target().starts_with("plimsoll") && *metadata.level() <= self.own_level()
    }

    fn register_callsite(
        &self,
        metadata: &'static Metadata<'static>,
    ) -> tracing::subscriber::Interest {
        if metadata.target().starts_with("plimsoll") {
            tracing::subscriber::Interest::sometimes()
        } else {
            tracing::subscriber::Interest::never()
        }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.own_level().into())
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let line = self.line(event);
        let filed = self.file.as_ref().map(|file| {
            self.append(
                &mut file.lock().unwrap_or_else(PoisonError::into_inner),
                &line,
            )
        });
        if matches!(filed, Some(Err(_)))
            || severity(event.metadata()).0 >= self.settings.least_on_stderr()
        {
            // There is nowhere left to report a failure to log.
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `work` leaves in the log file under these flags.
    fn logged(flags: &str, work: impl FnOnce()) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        let line = format!(
            "--logtostderr=false --stderrthreshold=fatal --log-file={} {flags}",
            file.path().display()
        );
        let log = Log::new(
            &plimsoll_flags::parse(line.split_whitespace())
                .unwrap()
                .logging,
        )
        .unwrap();
        tracing::subscriber::with_default(tracing_subscriber::registry().with(log), work);
        std::fs::read_to_string(file.path()).unwrap()
    }

    #[test]
    fn text_has_klogs_header_and_stays_on_one_line() {
        let text = logged("", || tracing::warn!(group = "a", "two\nlines"));
        let (header, message) = text.split_once("] ").unwrap();
        let shape: String = header
            .chars()
            .take(21)
            .map(|c| if c.is_ascii_digit() { '0' } else { c })
            .collect();
        assert_eq!(shape, "W0000 00:00:00.000000");
        assert_eq!(message, "two\\nlines group=\"a\"\n");
        assert_eq!(
            logged("--skip-headers", || tracing::info!("bare")),
            "bare\n"
        );
    }

    #[test]
    fn json_keeps_fields_apart() {
        let text = logged("--logging-format=json", || {
            tracing::info!(kind = "grow", group = "a\"b", "grew {}", 1)
        });
        let line: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(
            [&line["msg"], &line["level"], &line["kind"], &line["group"]],
            ["grew 1", "info", "grow", "a\"b"]
        );
        assert!(line["ts"].is_f64());
    }

    #[test]
    fn verbosity_adds_detail_but_never_that_of_libraries() {
        let work = || {
            tracing::info!("decision");
            tracing::debug!("detail");
            tracing::error!(target: "aws_config", "secret");
        };
        assert_eq!(logged("--skip-headers -v4", work), "decision\n");
        assert_eq!(logged("--skip-headers -v99", work), "decision\ndetail\n");
    }

    #[test]
    fn a_full_file_starts_afresh() {
        let text = logged("--skip-headers --log-file-max-size=1", || {
            tracing::info!("{}", "x".repeat(1 << 20));
            tracing::info!("next");
        });
        assert_eq!(text, "next\n");
    }
}
