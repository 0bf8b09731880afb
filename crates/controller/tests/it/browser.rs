//! The three pages in Chromium, driven through `chromedriver`.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::Path,
    process::Command,
};

use plimsoll_control_plane::{ControlPlane, Daemon, Options, free_port};
use serde_json::{Value, json};

use crate::{
    compare::SCENARIO,
    process::{Controller, eventually, get, plimsoll},
};

const HOSTILE: &str = "<img src=x onerror=document.title='taken'>";

/// What a reader would see.
const LOOK: &str = "
    const all = selector => [...document.querySelectorAll(selector)];
    return {
        text: document.body.innerText,
        foreign: all('img, script').length,
        overflows: all('html, .timeline, .timeline div').filter(it => it.scrollWidth > it.clientWidth).length,
        lines: all('svg path').filter(it => getComputedStyle(it).stroke != 'none' && it.getBBox().width > 800).length,
        colours: new Set(all('svg path').map(it => getComputedStyle(it).stroke)).size,
        end: all('svg .time').pop().textContent,
    };";

struct Browser {
    port: u16,
    session: String,
    _driver: Daemon,
}

impl Browser {
    async fn start(folder: &Path) -> Self {
        let port = free_port().unwrap();
        let driver = Daemon::spawn(
            Command::new("chromedriver").arg(format!("--port={port}")),
            &folder.join("driver.log"),
        );
        let _driver = driver.expect("this test needs chromium and chromedriver");
        eventually(async || TcpStream::connect(("127.0.0.1", port)).map_err(|it| it.to_string()))
            .await;
        let mut browser = Self {
            port,
            session: String::new(),
            _driver,
        };
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--window-size=700,900",
        ];
        args.extend(
            rustix::process::geteuid()
                .is_root()
                .then_some("--no-sandbox"),
        );
        let opened = browser.call(
            "POST",
            "",
            &json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": args}}}}),
        );
        browser.session = format!(
            "/{}",
            opened["sessionId"]
                .as_str()
                .unwrap_or_else(|| panic!("{opened}"))
        );
        browser
    }

    fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        let (mut stream, body) = (
            TcpStream::connect(("127.0.0.1", self.port)).unwrap(),
            body.to_string(),
        );
        let head = format!(
            "{method} /session{}{path} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: {}",
            self.session,
            body.len()
        );
        write!(stream, "{head}\r\n\r\n{body}").unwrap();
        let mut reply = BufReader::new(stream);
        reply
            .by_ref()
            .lines()
            .find(|line| line.as_ref().unwrap().is_empty());
        let mut values = serde_json::Deserializer::from_reader(reply).into_iter::<Value>();
        values.next().unwrap().unwrap()["value"].take()
    }

    /// Checks what holds for every page.
    fn look(&self, url: &str, lines: usize, words: &[&str]) -> Value {
        self.call("POST", "/url", &json!({"url": url}));
        let seen = self.call(
            "POST",
            "/execute/sync",
            &json!({"script": LOOK, "args": []}),
        );
        assert_eq!(
            [&seen["foreign"], &seen["overflows"], &seen["lines"]],
            [0, 0, lines],
            "{url}: {seen}"
        );
        for words in words {
            assert!(
                seen["text"].as_str().unwrap().contains(words),
                "{words} in {seen}"
            );
        }
        seen
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.call("DELETE", "", &json!({}));
    }
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver; `ci/run browser` runs it"]
async fn pages_draw_the_whole_run_wrap_long_lines_and_keep_names_as_text() {
    let home = tempfile::tempdir().unwrap();
    let browser = Browser::start(home.path()).await;
    let long = format!("{HOSTILE}{}", "x".repeat(300));
    let scenario = SCENARIO
        .replace("name: shop", &format!("name: {long:?}"))
        .replace("wait: 50m", "at: 2h");
    fs::write(
        home.path().join("shop.yaml"),
        scenario.replace("idle:", &format!("{}:", "i".repeat(200))),
    )
    .unwrap();
    for (command, lines) in [
        ("simulate", 3),
        ("compare --with --consolidate --with --expander=price", 6),
    ] {
        let mut run = plimsoll(home.path());
        let output = run
            .args(command.split(' '))
            .args(["shop.yaml", "--report", "page.html"])
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        let seen = browser.look(
            &format!("file://{}/page.html", home.path().display()),
            lines,
            &[HOSTILE],
        );
        assert_eq!((&seen["end"], &seen["colours"]), (&json!("2h"), &json!(3)));
    }

    let plane = ControlPlane::start(Options::default()).await.unwrap();
    let cloud = json!({"groups": {"general": {"min": 1, "tags": {"k8s.io/cluster-autoscaler/node-template/resources/cpu": long}}}});
    fs::write(home.path().join("cloud.yaml"), cloud.to_string()).unwrap();
    let flags = format!(
        "--kubeconfig={} --cloud-provider=fake --cloud-config=cloud.yaml --status-page-address=127.0.0.1:0",
        plane.kubeconfig().display()
    );
    let mut controller = Controller::start(home.path(), &flags).await;
    let log = controller.logs("the status page is on http://").await;
    let address = log
        .split("the status page is on http://")
        .nth(1)
        .unwrap()
        .lines()
        .next()
        .unwrap();
    let cost = "1 node costs $0.096 an hour";
    eventually(async || {
        Some(get(address, "/").1)
            .filter(|page| page.contains(cost))
            .ok_or(cost.into())
    })
    .await;
    browser.look(&format!("http://{address}/"), 3, &[cost, HOSTILE]);
}
