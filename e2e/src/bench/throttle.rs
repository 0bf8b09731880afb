//! A CPU limit like a container's, from a control group of our own.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use plimsoll_control_plane::Guard;

const PERIOD_MICROS: u32 = 100_000;

pub struct Throttle {
    folder: PathBuf,
    _remove: Guard,
}

impl Throttle {
    pub fn new(millicores: u32) -> Result<Self> {
        let quota = PERIOD_MICROS / 1000 * millicores;
        let (root, file, limit) = match Path::new("/sys/fs/cgroup/cpu") {
            v1 if v1.join("cpu.cfs_quota_us").exists() => {
                (v1, "cpu.cfs_quota_us", quota.to_string())
            }
            _ => (
                Path::new("/sys/fs/cgroup"),
                "cpu.max",
                format!("{quota} {PERIOD_MICROS}"),
            ),
        };
        let folder = root.join(format!("plimsoll-bench-{}", std::process::id()));
        let failed = || {
            format!(
                "cannot set a CPU limit in {}, which takes root",
                folder.display()
            )
        };
        fs::create_dir(&folder).with_context(failed)?;
        let remove = Guard::new(Command::new("rmdir").arg(&folder))?;
        fs::write(folder.join(file), limit).with_context(failed)?;
        Ok(Self {
            folder,
            _remove: remove,
        })
    }

    /// A command that runs `program` under the limit from its first instruction.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", r#"echo $$ > "$0" && exec "$@""#])
            .arg(self.folder.join("cgroup.procs"))
            .arg(program);
        command
    }
}
