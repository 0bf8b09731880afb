//! `plimsoll record`.

mod file;
mod watch;

use std::{
    cell::{RefCell, RefMut},
    collections::BTreeSet,
    convert::Infallible,
    fs::File,
    io::{self, IsTerminal},
    os::fd::AsFd,
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use futures::future::join_all;
use plimsoll_cluster::Kind;
use plimsoll_model::GoDuration;
use plimsoll_provider::Scope;
use plimsoll_scenario::Recording;
use tokio::time::{Instant, sleep, sleep_until};

use self::file::GrowingScenario;
use super::{
    snapshot,
    sources::{Access, FLAGS_HELP, OpenSources, Sources},
};
use crate::{error::Error, output, wiring};

/// How often changes are written, and so the most that a kill loses.
const TICK: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
#[command(after_help = FLAGS_HELP)]
pub struct Args {
    /// A new file to write [default: standard output]
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,
    /// Stop after this long, such as 24h [default: at Ctrl-C]
    #[arg(long = "for", alias = "duration", value_name = "DURATION", value_parser = length)]
    length: Option<Duration>,
    #[command(flatten)]
    access: Access,
}

fn length(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(GoDuration(length)) if length >= TICK => Ok(length),
        Ok(_) => Err("it must be 1s or more".into()),
        Err(error) => Err(error.to_string()),
    }
}

/// What the watches, the reads of the groups and the writer share. All run on one thread.
struct Session {
    recording: RefCell<Recording>,
    began: Instant,
    /// What cannot be read just now.
    troubled: RefCell<BTreeSet<&'static str>>,
}

impl Session {
    /// To a tenth of a second.
    fn now(&self) -> Duration {
        Duration::from_millis(self.began.elapsed().as_millis() as u64 / 100 * 100)
    }

    fn recording(&self) -> RefMut<'_, Recording> {
        let mut recording = self.recording.borrow_mut();
        recording.advance(self.now());
        recording
    }

    /// Says when trouble begins, and when the last of it is over.
    fn note(&self, what: &'static str, result: Result<(), String>) {
        let (mut troubled, now) = (self.troubled.borrow_mut(), GoDuration(self.now()));
        match result {
            Err(why) if troubled.insert(what) && troubled.len() == 1 => {
                output::warn(format_args!(
                    "at {now}, cannot read {what}, and will keep trying: {why}"
                ));
            }
            Ok(()) if troubled.remove(what) && troubled.is_empty() => {
                output::warn(format_args!(
                    "at {now}, everything can be read again; what changed meanwhile counts from now"
                ));
            }
            _ => {}
        }
    }
}

pub fn run(args: &Args, flags: &[String]) -> Result<ExitCode, Error> {
    let file = args.file.as_ref().filter(|path| path.as_os_str() != "-");
    if let Some(path) = file.filter(|path| path.metadata().is_ok_and(|it| it.len() > 0)) {
        return Err(Error::Usage(format!(
            "{} exists already; name a new file",
            path.display()
        )));
    }
    let place = file.map_or("standard output".into(), |path| path.display().to_string());
    Sources::live(args.access.clone()).with(flags, async |opened| {
        let mut recording = Recording::new(wiring::config_maps(&opened.config, &*opened.provider));
        let versions = snapshot::read(&opened, |object| recording.put(object)).await?;
        let (began, groups) = (Instant::now(), opened.provider.groups());
        if groups.is_empty() {
            return Err(Error::usage("no node group was found, so there is nothing to replay on; check --nodes, --node-group-auto-discovery and the region"));
        }
        let scenario = recording.begin(&groups, &opened.flags).map_err(snapshot::unwritable)?;
        recording.see_groups(&groups, &opened.provider.group_details());
        let stop = wiring::stop_on_signal()?;
        let out = match file {
            Some(path) => File::create(path),
            None => io::stdout().as_fd().try_clone_to_owned().map(File::from),
        };
        let unwritable = |error| format!("cannot write {place}: {error}");
        let out = out.map_err(|error| Error::Usage(unwritable(error)))?;
        let hint = if out.is_terminal() { "; name a FILE to keep it" } else { "" };
        let unwritable = |error| Error::Failed(unwritable(error));
        let mut out = GrowingScenario::begin(out, args.access.output, scenario).map_err(unwritable)?;
        let until = args.length.map_or("until Ctrl-C".into(), |it| format!("for {}", GoDuration(it)));
        output::warn(format_args!("recording to {place} {until}{hint}"));

        let session = Session {
            recording: RefCell::new(recording),
            began,
            troubled: RefCell::default(),
        };
        let write = async {
            loop {
                sleep(TICK).await;
                let mut recording = session.recording();
                if let Err(error) = out.add(session.now(), recording.steps(), &recording.measured()) {
                    return unwritable(error);
                }
            }
        };
        tokio::select! {
            () = stop.cancelled() => {}
            () = sleep_until(began + args.length.unwrap_or_default()), if args.length.is_some() => {}
            never = read(&session, &opened, versions) => match never {},
            error = write => return Err(error),
        }
        let (mut recording, now) = (session.recording(), session.now());
        let measured = recording.measured();
        out.finish(now, recording.steps(), &measured).map_err(unwritable)?;
        if let count @ 1.. = recording.unreadable() {
            output::warn(format_args!("objects that could not be read are left out: {count}"));
        }
        let cost = measured.cost.map(|cost| format!(", in which the groups cost ${cost:.2}"));
        output::warn(format_args!("recorded {}{}", GoDuration(now), cost.unwrap_or_default()));
        Ok(ExitCode::SUCCESS)
    })
}

async fn read(
    session: &Session,
    opened: &OpenSources<'_>,
    mut versions: snapshot::Versions,
) -> Infallible {
    // Nodes come with their groups in a replay, and so do their drivers.
    versions.retain(|(kind, _)| *kind != Kind::CsiNode);
    let watches = (opened.connection.iter().cycle().zip(versions))
        .map(|(connection, (kind, version))| watch::follow(session, connection, kind, version));
    let groups = async {
        loop {
            sleep(opened.config.planner.scan_interval).await;
            let provider = &opened.provider;
            let observed = provider.observe(Scope::All).await;
            if observed.is_ok() {
                session
                    .recording()
                    .see_groups(&provider.groups(), &provider.group_details());
            }
            session.note(
                "the node groups",
                observed.map_err(|error| error.to_string()),
            );
        }
    };
    let (_, never) = tokio::join!(join_all(watches), groups);
    never
}
