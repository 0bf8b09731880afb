//! Starting the binary where it can reach nothing but what a test gives it.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    process::{Child, Command},
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

pub const SECRET: &str = "not-for-the-log";

pub fn plimsoll(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
    command
        .current_dir(home)
        .env_clear()
        .env("HOME", home)
        .envs([
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_REGION", "eu-central-1"),
            ("AWS_ACCESS_KEY_ID", SECRET),
            ("AWS_SECRET_ACCESS_KEY", SECRET),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:9"),
        ]);
    command
}

/// Polls until `probe` gives a value, and panics with what it last saw if it never does.
pub async fn eventually<T>(mut probe: impl AsyncFnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        match probe().await {
            Ok(value) => return value,
            Err(seen) => assert!(Instant::now() < deadline, "gave up waiting: {seen}"),
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// The status and body of a reply.
pub fn get(address: &str, path: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "GET {path} HTTP/1.1\r\nhost: {address}\r\n\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    (
        reply[9..12].parse().unwrap(),
        reply.split_once("\r\n\r\n").unwrap().1.into(),
    )
}

/// A running controller, killed on drop.
pub struct Controller {
    child: Child,
    log: NamedTempFile,
    address: String,
}

impl Controller {
    pub async fn start(home: &Path, flags: &str) -> Self {
        Self::start_as(plimsoll(home), flags).await
    }

    pub async fn start_as(mut command: Command, flags: &str) -> Self {
        let log = NamedTempFile::new().unwrap();
        let child = command
            .args(["--address=127.0.0.1:0", "--status-page-address="])
            .args(flags.split_whitespace())
            .stderr(File::create(log.path()).unwrap())
            .spawn()
            .unwrap();
        let mut controller = Self {
            child,
            log,
            address: String::new(),
        };
        let log = controller.logs("metrics are at http://").await;
        let address = log.split("metrics are at http://").nth(1).unwrap();
        controller.address = address.split(['\n', '"']).next().unwrap().into();
        controller
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    /// Waits for the log to hold `words`, and returns it.
    pub async fn logs(&mut self, words: &str) -> String {
        eventually(async || {
            assert_eq!(self.child.try_wait().unwrap(), None, "{}", self.log());
            let log = self.log();
            if log.contains(words) {
                Ok(log)
            } else {
                Err(format!("{words:?} in\n{log}"))
            }
        })
        .await
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        get(&self.address, path)
    }

    /// Sends SIGTERM, and returns the exit status.
    pub fn terminate(&mut self) -> Option<i32> {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        self.child.wait().unwrap().code()
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
