//! `kubectl plimsoll`: runs the `plimsoll` that is installed beside it, under the plugin's name.

use std::{
    env,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

fn main() -> ExitCode {
    let beside = env::current_exe().map(|own| own.with_file_name("plimsoll"));
    let program = beside
        .ok()
        .filter(|it| it.exists())
        .unwrap_or("plimsoll".into());
    let error = Command::new(&program)
        .arg0("kubectl-plimsoll")
        .args(env::args_os().skip(1))
        .exec();
    eprintln!(
        "kubectl-plimsoll: cannot run {}: {error}",
        program.display()
    );
    ExitCode::FAILURE
}
