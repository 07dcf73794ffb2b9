//! A request reaches the limit, and has the key, that it would in nginx.

use crate::gateway::nginx::config::Configuration;
use crate::gateway::nginx::config::read::tests::with_two_zones;
use crate::trace::extras::{Routed, Router};

fn routed(read: &Configuration, fields: &[(&str, &'static str)]) -> Routed {
    let field = |index: usize| {
        let found = fields.iter().find(|(name, _)| *name == read.fields[index]);
        found.map(|(_, value)| value.as_bytes())
    };
    read.route(&field, b"192.0.2.1")
}

/// Each limit in these tests has a burst of its own, which tells where the request ended.
fn burst_met(read: &Configuration, fields: &[(&str, &'static str)]) -> Option<u64> {
    let route = &read.routes[routed(read, fields).route?];
    Some(route.uses.first()?.burst - 1)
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
        assert_eq!(burst_met(&read, &[("url", target)]), burst, "{target}");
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
        assert_eq!(burst_met(&read, &[("host", host)]), Some(burst), "{host}");
        assert!(routed(&read, &[("host", host)]).doubts.is_empty(), "{host}");
    }
    assert_eq!(
        routed(&read, &[]).doubts,
        [read.servers.servers[0].if_guessed]
    );
}

#[test]
fn a_key_comes_through_geo_and_map_and_an_empty_one_is_not_limited() {
    let read = with_two_zones(
        "geo $is_inside { default 0; 10.0.0.0/8 1; }
         map $is_inside $key { 0 $binary_remote_addr; 1 ''; }
         limit_req zone=b;",
    )
    .unwrap();
    let keys = |address| routed(&read, &[("ip", address)]).keys;
    assert_eq!(keys("192.0.2.7"), [(1, b"192.0.2.7".to_vec())]);
    assert_eq!(keys("10.1.2.3"), []);
}
