//! A request reaches the limit, and has the key, that it would in nginx.

use crate::gateway::nginx::config::Configuration;
use crate::gateway::nginx::config::read::tests::with_two_zones;
use crate::trace::extras::{Logged, Router, Way};

fn ways(read: &Configuration, fields: &[(&str, &'static str)]) -> Vec<Way> {
    let value = |name: &String| {
        let found = fields.iter().find(|(own, _)| own == name);
        found.map(|(_, value)| value.as_bytes())
    };
    read.ways(&Logged {
        fields: &Vec::from_iter(read.fields.iter().map(value)),
        client: b"192.0.2.1",
        may_have_replaced_address: false,
    })
}

/// Each limit in these tests has a burst of its own, which tells where the request ended. The
/// likeliest way comes first.
fn bursts_met(read: &Configuration, fields: &[(&str, &'static str)]) -> Vec<Option<u64>> {
    let burst = |way: Way| Some(read.limits.routes[way.route?].uses.first()?.burst - 1);
    let mut bursts = Vec::new();
    for burst in ways(read, fields).into_iter().map(burst) {
        if !bursts.contains(&burst) {
            bursts.push(burst);
        }
    }
    bursts
}

#[test]
fn locations_are_tried_in_the_order_that_nginx_uses() {
    let read = with_two_zones(
        r"location / { limit_req zone=a burst=1; }
          location ~ \.php$ { limit_req zone=a burst=2; }
          location = /exact.php { limit_req zone=a burst=3; }
          location ^~ /static/ { limit_req zone=a burst=4; }
          location /old { rewrite ^ /exact.php last; }
          location /gone { limit_req zone=a burst=5; return 410; }",
    )
    .unwrap();
    for (target, burst) in [
        ("/other", Some(1)),
        ("/index.php?a=b", Some(2)),
        ("/exact.php", Some(3)),
        ("/static/index.php", Some(4)),
        ("/static/..//%65xact.php", Some(3)),
        ("/old", Some(3)),
        ("/gone", None),
        ("/../malformed", None),
    ] {
        assert_eq!(bursts_met(&read, &[("url", target)]), [burst], "{target}");
    }
}

#[test]
fn the_host_chooses_the_server_and_a_guess_is_a_doubt() {
    let read = with_two_zones(
        "server { server_name *.example.com; limit_req zone=a burst=1; }
         server { server_name api.example.com; limit_req zone=a burst=2; }
         server { listen 80 default_server; limit_req zone=a burst=3; }",
    )
    .unwrap();
    for (host, burst) in [
        ("www.example.com", 1),
        ("API.example.com:80", 2),
        ("other", 3),
    ] {
        assert_eq!(
            bursts_met(&read, &[("host", host), ("url", "/")]),
            [Some(burst)],
            "{host}"
        );
    }
    assert_eq!(bursts_met(&read, &[("url", "/")]), [1, 2, 3].map(Some));
}

#[test]
fn a_status_rules_out_the_ways_that_cannot_give_it() {
    let read = with_two_zones(
        "server { listen 80; return 301 https://example.com; }
         server { listen 443; location / { try_files $uri @app; }
                  location @app { limit_req zone=a burst=1; proxy_pass http://app; } }",
    )
    .unwrap();
    for (method, target, status, bursts) in [
        ("GET", "/cart", "200", &[Some(1), None][..]),
        ("GET", "/logo.png", "200", &[None, Some(1)]),
        ("GET", "/logo.png", "404", &[Some(1)]),
        ("POST", "/cart", "200", &[Some(1)]),
        ("GET", "/cart", "301", &[None, Some(1)]),
        // A refusal may be that of another policy, which limited the files too.
        ("GET", "/logo.png", "429", &[None, Some(1)]),
    ] {
        let fields = [("method", method), ("url", target), ("status", status)];
        assert_eq!(bursts_met(&read, &fields), bursts, "{fields:?}");
    }
}

#[test]
fn a_key_comes_through_geo_and_map_and_an_empty_one_is_not_limited() {
    let read = with_two_zones(
        "geo $is_inside { default 0; 10.0.0.0/8 1; }
         map $is_inside $key { 0 $binary_remote_addr; 1 ''; }
         limit_req zone=b;",
    )
    .unwrap();
    let keys = |address| ways(&read, &[("ip", address)]).remove(0).keys;
    assert_eq!(keys("192.0.2.7"), [(1, b"192.0.2.7".to_vec())]);
    assert_eq!(keys("10.1.2.3"), []);
}

#[test]
fn the_first_bytes_of_an_address_are_shown_as_its_network() {
    let read = with_two_zones(
        r#"map $binary_remote_addr $key { "~(?s)^(...).$" net:$1; } limit_req zone=b;"#,
    )
    .unwrap();
    let way = ways(&read, &[("ip", "192.0.2.47")]).remove(0);
    assert_eq!(way.keys, [(1, b"net:192.0.2.0/24".to_vec())]);
}
