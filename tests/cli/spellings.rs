//! A path, an address or an absent value is one thing, however a log spells it.

use crate::support::Sandbox;

fn log(requests: &[(&str, &str)]) -> Sandbox {
    let line = |(client, target): &(&str, &str)| {
        format!("{client} - - [04/Mar/2026:12:00:00 +0000] \"GET {target} HTTP/1.1\" 200 5\n")
    };
    let sandbox = Sandbox::new();
    sandbox.write("a.log", requests.iter().map(line).collect::<String>());
    sandbox
}

#[test]
fn a_rule_and_an_exemption_see_the_path_that_is_routed() {
    let targets = [
        "/login",
        "/log%69n",
        "//login?a",
        "/static/../login",
        "http://host/login",
        "/%73tatic/a",
    ];
    let sandbox = log(&targets.map(|target| ("192.0.2.1", target)));
    sandbox.write(
        "p.toml",
        "exempt = ['path~^/static/']\n[[rule]]\nname = 'a'\nkey = 'path'\nlimit = '1/1m'",
    );
    let rule = &sandbox.in_memory("a.log --policy p.toml")["results"][0]["rules"][0];
    assert_eq!([&rule["applied"], &rule["rejected"]], [5, 4]);
    for (condition, requests) in [
        ("path=/login", 5),
        ("path=/%6Cogin", 5),
        ("path~^/%6Cog", 5),
        ("url=/login", 1),
    ] {
        let run = sandbox.in_memory(&format!("a.log --limit 1/1m --where '{condition}'"));
        assert_eq!(run["trace"]["requests"], requests, "{condition}");
    }
}

#[test]
fn an_address_is_one_client_in_the_log_and_on_the_command_line() {
    let clients = [
        "192.0.2.1",
        "::ffff:192.0.2.1",
        "::FFFF:c000:201",
        "2001:DB8:0::1",
        "[2001:db8::1]:80",
    ];
    let sandbox = log(&clients.map(|client| (client, "/")));
    assert_eq!(sandbox.in_memory("a.log --limit 1/1m")["trace"]["keys"], 2);
    let run = sandbox.in_memory("a.log --limit 1/1m --where ip=::ffff:192.0.2.1");
    assert_eq!(run["trace"]["requests"], 3);
    sandbox
        .run("explain a.log --limit 1/1m --key 2001:DB8:0::1")
        .done();
    let tuned = sandbox
        .json("tune a.log --window 1m --max-rejected 0% --exclude ::ffff:192.0.2.1 --no-files");
    assert_eq!(tuned["results"][0]["limit"], 2);
}

#[test]
fn a_logged_dash_is_an_absent_value_unless_absent_values_are_left_empty() {
    let kept = |text: &str, flags: &str, condition: &str| {
        let sandbox = Sandbox::new();
        let policy = format!("[[rule]]\nname = 'a'\nwhere = '{condition}'\nlimit = '9/1m'");
        sandbox.write("a.log", text).write("p.toml", policy);
        let by_rule = sandbox.in_memory(&format!("a.log {flags} --policy p.toml"));
        let by_flag =
            sandbox.in_memory(&format!("a.log {flags} --where '{condition}' --limit 9/1m"));
        assert_eq!(
            by_rule["results"][0]["rules"][0]["applied"],
            by_flag["trace"]["requests"]
        );
        by_flag["trace"]["requests"].clone()
    };
    let log = "1772625600.000 192.0.2.1 \"-\"\n".repeat(2) + "1772625600.000 192.0.2.1 \"k\"\n";
    let format = r#"'$msec $remote_addr "$http_key"'"#;
    for (condition, requests) in [
        ("http_key~.", 1),
        ("http_key!=", 1),
        ("http_key=", 2),
        ("http_key=-", 2),
        ("http_key~^-$", 2),
    ] {
        assert_eq!(
            kept(&log, &format!("--log-format {format}"), condition),
            requests,
            "{condition}"
        );
    }
    let escaped = shlex::try_quote(&format!("log_format a escape=json {format};"))
        .unwrap()
        .into_owned();
    assert_eq!(
        kept(&log, &format!("--log-format {escaped}"), "http_key~."),
        3
    );
    let json =
        ["-", "", "k"].map(|key| format!("{{\"time\":1,\"ip\":\"a\",\"http_key\":\"{key}\"}}\n"));
    assert_eq!(kept(&json.concat(), "", "http_key~."), 2);
}
