//! `report.html` in a real browser.

use serde_json::json;

use crate::support::browser::Browser;
use crate::support::{Sandbox, wait_until};

fn open(sandbox: &Sandbox, arguments: &str) -> Browser {
    sandbox.run(&format!("{arguments} --out out")).done();
    Browser::open(&sandbox.path("out/report.html"))
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn the_player_steps_and_plays_from_the_keyboard() {
    let sandbox = Sandbox::new();
    let mut browser = open(&sandbox, "run walkthrough");
    assert_eq!(browser.text("#step"), "Request 1 of 5, at 0 s");
    browser.press("#forward", "ArrowRight");
    assert_eq!(browser.text("#step"), "Request 2 of 5, at 2 s");
    browser.press("#refusal", "Enter");
    assert_eq!(browser.text(".lane .arithmetic"), "3 + 1 = 4, over 3");
    let refused = browser
        .value("[...document.querySelectorAll('.verdict')].map(mark => mark.matches('.refused'))");
    assert_eq!(refused, json!([true, true, true, false, false]));
    browser.press("#play", "Enter");
    wait_until("the player reaches the end", || {
        browser.text("#step") == "Request 5 of 5, at 11 s"
    });
    assert_eq!(browser.complaints, [(); 0].map(|()| json!(null)));
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn markup_in_a_key_or_a_title_is_shown_as_text() {
    const MARKUP: &str = "</script><img src=x>";
    let sandbox = Sandbox::new();
    let traffic = format!(
        "[[traffic]]\ntype = 'boundary'\nkeys = '{MARKUP}'\n[[traffic]]\ntype = 'times'\ntimes = [1]"
    );
    sandbox.write(
        "s.toml",
        format!("title = '{MARKUP}'\npolicy.limit = '3/10s'\n{traffic}"),
    );
    let mut browser = open(&sandbox, "run s.toml");
    for place in ["h1", "#findings", "#player p", "#details", "#charts"] {
        assert!(browser.text(place).contains(MARKUP), "{place}");
    }
    assert_eq!(browser.value("document.images.length"), 0);
    assert!(browser.complaints.is_empty(), "{:?}", browser.complaints);
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn each_report_fits_a_phone_and_has_text_for_its_charts() {
    for arguments in [
        "run replay",
        "tune replay --max-rejected 1% --frontier",
        "sweep replay --vary limit=5..50",
    ] {
        let sandbox = Sandbox::new();
        let mut browser = open(&sandbox, arguments);
        let phone = json!({ "width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": true });
        browser.call("Emulation.setDeviceMetricsOverride", phone);
        assert_eq!(
            browser.value("document.documentElement.scrollWidth"),
            360,
            "{arguments}"
        );
        assert_eq!(
            browser.value("document.querySelector('section').id"),
            "findings"
        );
        let labels = browser.value(
            "[...document.querySelectorAll('svg')].map(svg => svg.parentNode.ariaLabel.length)",
        );
        assert!(
            labels[0].is_u64()
                && labels
                    .as_array()
                    .unwrap()
                    .iter()
                    .all(|length| length.as_u64() > Some(30))
        );
        assert!(
            browser
                .text("#settings pre")
                .replace('\'', "")
                .contains(arguments)
                && browser.text("#step").starts_with("Request")
        );
        assert!(browser.complaints.is_empty(), "{:?}", browser.complaints);
    }
}
