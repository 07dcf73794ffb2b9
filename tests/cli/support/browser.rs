//! Headless Chromium, driven over its debugging pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::{Running, installed, wait_until};

const FLAGS: [&str; 8] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub struct Browser {
    process: Running,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    sent: u64,
    /// The page may fetch what begins with this.
    url: String,
    /// Console messages, exceptions, and requests for anything but the page.
    pub complaints: Vec<Value>,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub fn open(page: &Path) -> Self {
        Self::at(format!("file://{}", page.display()))
    }

    pub fn at(url: String) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        // Chromium wants its pipe on descriptors 3 and 4.
        command.args([
            "-c",
            "exec \"$@\" 3<&0 4>&1 </dev/null >/dev/null 2>&1",
            "sh",
        ]);
        command
            .arg(installed(&[
                "chromium",
                "google-chrome",
                "chromium-browser",
            ]))
            .args(FLAGS);
        // SAFETY: `geteuid` takes nothing and cannot fail.
        let is_root = unsafe { libc::geteuid() } == 0;
        // Chromium will not start as root with its sandbox on.
        command.args(is_root.then_some("--no-sandbox"));
        command
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .arg("about:blank");
        let mut process = Running(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let replies = BufReader::new(process.0.stdout.take().unwrap());
        let mut browser = Self {
            process,
            replies,
            session: None,
            sent: 0,
            url: url.clone(),
            complaints: Vec::new(),
            _profile: profile,
        };
        let target =
            browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let mut attached = browser.call(
            "Target.attachToTarget",
            json!({ "targetId": target, "flatten": true }),
        );
        browser.session = Some(attached["sessionId"].take());
        for domain in ["Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Page.navigate", json!({ "url": url }));
        browser.wait_for("location.protocol != 'about:' && document.readyState == 'complete'");
        browser
    }

    #[track_caller]
    pub fn wait_for(&mut self, condition: &str) {
        wait_until(condition, || self.value(condition) == true);
    }

    /// Waits until the playground has shown a view, and has no question out.
    pub fn wait_for_answers(&mut self) {
        let settled = "new Promise(done => setTimeout(done, 50))";
        self.call(
            "Runtime.evaluate",
            json!({ "expression": settled, "awaitPromise": true }),
        );
        self.wait_for("document.body.ariaBusy == 'false'");
    }

    /// Sets the screen's width, and a media feature such as `prefers-color-scheme`.
    pub fn look(&mut self, (width, height): (u32, u32), feature: &str, value: &str) {
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600 });
        self.call("Emulation.setDeviceMetricsOverride", screen);
        self.call(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": feature, "value": value }] }),
        );
    }

    /// The text of each element that matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let script =
            format!("[...document.querySelectorAll('{selector}')].map(found => found.textContent)");
        serde_json::from_value(self.value(&script)).unwrap()
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        let mut message = json!({ "id": self.sent, "method": method, "params": params });
        self.session
            .iter()
            .for_each(|session| message["sessionId"] = session.clone());
        write!(self.process.0.stdin.as_mut().unwrap(), "{message}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            let mut reply: Value =
                serde_json::from_slice(bytes.strip_suffix(b"\0").expect("Chromium has ended"))
                    .unwrap();
            if reply["id"] == self.sent {
                return reply["result"].take();
            }
            let url = reply["params"]["request"]["url"].as_str();
            let fetches =
                url.is_some_and(|url| !url.starts_with(&self.url) && !url.starts_with("data:"));
            let event = reply["method"].as_str().unwrap_or_default();
            if fetches
                || matches!(
                    event,
                    "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded"
                )
            {
                self.complaints.push(reply);
            }
        }
    }

    pub fn value(&mut self, script: &str) -> Value {
        self.call(
            "Runtime.evaluate",
            json!({ "expression": script, "returnByValue": true }),
        )["result"]["value"]
            .take()
    }

    pub fn text(&mut self, selector: &str) -> String {
        self.value(&format!("document.querySelector('{selector}').textContent"))
            .as_str()
            .unwrap()
            .into()
    }

    /// A real key press, with the focus on `selector`.
    pub fn press(&mut self, selector: &str, key: &str) {
        self.value(&format!("document.querySelector('{selector}').focus()"));
        let text = match key {
            "Enter" => "\r",
            letter if letter.len() == 1 => letter,
            _ => "",
        };
        for kind in ["keyDown", "keyUp"] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({ "type": kind, "key": key, "text": text }),
            );
        }
    }
}

impl Drop for Browser {
    /// Closing its pipe makes it end its own helpers.
    fn drop(&mut self) {
        let _ = self.process.0.wait();
    }
}
