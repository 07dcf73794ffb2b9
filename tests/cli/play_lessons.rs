//! The lessons in the playground, for one learner and for a class.

use serde_json::{Value, json};

use crate::support::play::Play;
use crate::support::{Sandbox, free_port};

fn attempt(lesson: &str, settings: Value) -> Value {
    json!({ "lesson": lesson, "settings": settings })
}

#[test]
fn every_lesson_has_choices_a_chart_and_settings_that_can_be_sent_back() {
    let sandbox = Sandbox::new();
    // Without Redis on the path, the lessons run in memory alone, which is quick.
    let play = Play::of(sandbox.command("play").env("PATH", ""));
    let lessons = play.ask("start", &json!({}))["lessons"].take();
    let listed = sandbox.json("list")["scenarios"].take();
    let listed = listed
        .as_array()
        .unwrap()
        .iter()
        .filter(|one| one["question"].is_string());
    assert_eq!(lessons.as_array().unwrap().len(), listed.clone().count());
    for (lesson, listed) in lessons.as_array().unwrap().iter().zip(listed) {
        let name = listed["name"].as_str().unwrap();
        let answer = play.ask("lesson", &attempt(name, json!({})));
        let choices = lesson["choices"].as_array().unwrap();
        assert!(
            choices.len() == 3 && choices.contains(&answer["right"]),
            "{name}"
        );
        assert!(answer["html"].as_str().unwrap().contains("<svg"), "{name}");
        let controls = answer["controls"].as_array().unwrap().iter();
        let as_shown = controls.map(|control| {
            (
                control["name"].as_str().unwrap().into(),
                control["value"].clone(),
            )
        });
        let again = play.ask("lesson", &attempt(name, Value::Object(as_shown.collect())));
        assert_eq!(again["controls"], answer["controls"], "{name}");
    }
}

#[test]
fn changed_settings_give_what_the_command_beside_them_gives() {
    let sandbox = Sandbox::new();
    let play = Play::of(sandbox.command("play").env("PATH", ""));
    for (lesson, settings) in [
        ("boundary", json!({ "limit": "50/45s" })),
        ("local-limits", json!({ "gateways": "3" })),
        ("edge-and-queue", json!({ "workers": "3" })),
    ] {
        let answer = play.ask("lesson", &attempt(lesson, settings));
        assert!(answer["right"].is_null());
        let command = answer["command"].as_str().unwrap().replace("ratesim ", "");
        sandbox
            .run(&format!("{command} --backend memory --out {lesson}"))
            .done();
        let html = answer["html"].as_str().unwrap();
        let through_the_chart = &html[..html.find("</figure>").unwrap()];
        assert!(
            sandbox
                .read(&format!("{lesson}/report.html"))
                .contains(through_the_chart),
            "{lesson}"
        );
    }
    for (settings, words) in [
        (json!({ "limit": "40M/1m" }), "memory"),
        (json!({ "gateways": "5000" }), "the most is 100"),
        (json!({ "policy": "1" }), "no such setting"),
    ] {
        let body = attempt("boundary", settings).to_string();
        let (status, reply) = play.send("POST /api/lesson", "Host: HOST", &body);
        assert!(status == 400 && reply.contains(words), "{reply}");
    }
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn a_lesson_runs_only_after_the_prediction_and_is_kept_in_the_address() {
    let play = Play::start(&Sandbox::new(), "");
    let mut browser = play.browser("");
    assert!(
        browser
            .text("main:not([hidden])")
            .contains("A rate limiter caps")
    );
    browser.press("#lessons li:nth-child(2) a", "Enter");
    browser.wait_for("question.textContent.includes('twice its limit')");
    assert_eq!(browser.text("#lesson-answer"), "");
    browser.press("#choices button", "Enter");
    browser.wait_for(
        "judged.textContent == '✗ Not quite. The answer: Only through the fixed window.'",
    );

    browser.value("{ const box = document.querySelector('#settings [name=limit]'); box.value = '50/45s'; box.onchange() }");
    let moved = "document.querySelector('#lesson-answer svg')?.textContent.includes('100 requests against a limit of 50/45s') == true";
    browser.wait_for(moved);
    browser.value("document.body.innerHTML = ''; location.reload()");
    browser.wait_for(moved);
    browser.value("history.back()");
    browser.wait_for("judged.textContent.startsWith('✗')");
    assert!(browser.complaints.is_empty(), "{:?}", browser.complaints);
}

#[test]
fn a_class_reaches_the_lessons_and_never_a_log() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,key\n1,alice\n");
    let lesson = "policy.limit = '1/1s'\nlesson.question = 'Who?'\n[[traffic]]\n";
    sandbox.write(
        "reads.toml",
        format!("{lesson}type = 'file'\npath = 't.csv'"),
    );
    sandbox.write("own.toml", format!("{lesson}type = 'boundary'"));
    for input in ["t.csv", "reads.toml", "replay"] {
        sandbox
            .run(&format!("play {input} --listen 127.0.0.1"))
            .failed(2, "never a log");
    }
    sandbox
        .run("play --listen classroom")
        .failed(2, "such as 192.168.1.20");

    let address = format!("127.0.0.1:{}", free_port());
    let play = Play::start(&sandbox, &format!("own.toml --listen {address}"));
    assert_eq!((&play.host, &*play.secret), (&address, ""));
    let start = play.ask("start", &json!({}));
    assert!(start["recorded"].is_null() && start["first_lesson"] == "own");
    assert_eq!(start["lessons"][0]["question"], "Who?");
    assert_eq!(play.send("GET /", "Host: example.com", "").0, 403);
    let body = attempt("replay", json!({})).to_string();
    assert_eq!(play.send("POST /api/lesson", "Host: HOST", &body).0, 400);
}
