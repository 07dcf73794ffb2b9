//! Logs as they really arrive. `generate` shows what was read.

use crate::support::{Ended, Sandbox};

const AFTER_CLIENT: &str = r#"[04/Mar/2026:12:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "curl/8.5.0""#;

fn generate(text: &str, flags: &str) -> Ended {
    Sandbox::new().write("a.log", text).run(&format!("generate a.log {flags}"))
}

/// Each request's key, all of them at noon.
#[track_caller]
fn keys(text: &str, flags: &str) -> Vec<String> {
    let trace = generate(text, flags).done().stdout;
    trace.lines().skip(1).map(|row| row.strip_prefix("1772625600.000000,").unwrap().to_owned()).collect()
}

#[test]
fn a_port_is_no_part_of_a_client_in_any_format() {
    for (written, client) in [
        ("203.0.113.9:51234", "203.0.113.9"),
        ("[2001:db8::1]:443", "2001:db8::1"),
        ("[2001:db8::1]", "2001:db8::1"),
        ("2001:db8::1:51234", "2001:db8::1"),
        ("2001:db8::44:443", "2001:db8::44:443"),
        ("::1", "::1"),
        ("client.example.net", "client.example.net"),
    ] {
        for text in [
            format!("{written} - - {AFTER_CLIENT}\n"),
            format!("www.example.com:443 {written} - - {AFTER_CLIENT}\n"),
            format!("time,client_ip\n1772625600,{written}\n"),
            format!("{{\"ts\":1772625600,\"remote_addr\":\"{written}\"}}\n"),
            format!("{{\"ts\":1772625600,\"downstream_remote_address\":\"{written}\"}}\n"),
            format!("#Fields: date time c-ip\n2026-03-04 12:00:00 {written}\n"),
        ] {
            assert_eq!(keys(&text, ""), [client], "{text}");
        }
    }
    assert_eq!(
        keys("time,key\n1772625600,203.0.113.9:80\n", ""),
        ["203.0.113.9:80"],
        "a plain trace is kept"
    );
}

#[test]
fn a_forwarded_entry_is_an_address_or_gives_way_to_the_peer() {
    let lists = [
        "\"203.0.113.9:51234, [2001:db8::1]:443\"",
        "\"unknown\"",
        "\"-\"",
        "\"\"",
        "",
        "\"<b>, 2001:db8::2\"",
    ];
    let log = lists.map(|list| format!("192.0.2.1 - - {AFTER_CLIENT} {list}\n")).concat();
    let peer = "192.0.2.1";
    assert_eq!(keys(&log, "--forwarded first"), ["203.0.113.9", peer, peer, peer, peer, peer]);
    assert_eq!(keys(&log, "--forwarded last"), ["2001:db8::1", peer, peer, peer, peer, "2001:db8::2"]);
    assert!(generate(&log, "--forwarded last").stderr.contains("4 of 6 requests had no address"));
}

#[test]
fn a_users_name_may_hold_anything() {
    for user in ["build [ci]", "a [b", "x [01/Jan/2020:00:00:00 +0000]", "192.0.2.7 - -", "\"\""] {
        let line = format!("192.0.2.1 - {user} {AFTER_CLIENT}\n");
        assert_eq!(keys(&line, ""), ["192.0.2.1"], "{user}");
    }
}

#[test]
fn unknown_text_before_a_line_never_becomes_its_client() {
    let line = format!("192.0.2.1 - - {AFTER_CLIENT}\n");
    for prefix in ["INFO shop ", "shop - ", "10.0.0.1 relay: ", "source=", "a b c d "] {
        generate(&format!("{line}{line}{prefix}{line}"), "").failed(2, "a.log:3");
    }
}
