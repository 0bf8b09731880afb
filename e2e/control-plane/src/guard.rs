//! Cleanup that happens however this process ends.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

/// Runs a command when dropped, or when this process dies without dropping it.
///
/// A signal handler would miss `SIGKILL` and would have to be shared by every test in a binary. So
/// a shell waits on a pipe that only this process holds, in a process group that Ctrl-C skips.
#[derive(Debug)]
pub struct Guard(Child);

impl Guard {
    /// Arms the guard with the program, arguments and added environment of `cleanup`.
    pub fn new(cleanup: &Command) -> Result<Self> {
        let added = cleanup
            .get_envs()
            .filter_map(|(key, value)| Some((key, value?)));
        Command::new("sh")
            .args(["-c", r#"read -r _; "$@""#, "plimsoll-cleanup"])
            .arg(cleanup.get_program())
            .args(cleanup.get_args())
            .envs(added.collect::<Vec<(&OsStr, &OsStr)>>())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map(Self)
            .context("cannot start `sh` to clean up afterwards")
    }

    /// Cancels the cleanup.
    pub fn disarm(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // `wait` closes the pipe first, which sets the cleanup off.
        let _ = self.0.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cleans_up_on_drop_unless_disarmed() {
        let dir = tempfile::tempdir().unwrap();
        let (armed, disarmed) = (dir.path().join("a b"), dir.path().join("c"));
        let guard = Guard::new(Command::new("touch").arg(&armed)).unwrap();
        Guard::new(Command::new("touch").arg(&disarmed))
            .unwrap()
            .disarm();
        assert!(!armed.exists());
        drop(guard);
        assert!(armed.exists());
        assert!(!disarmed.exists());
    }
}
