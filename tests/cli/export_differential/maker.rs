//! Makes a policy and awkward requests from a seed.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const CONDITIONS: &[&str] = &[
    "path=/login",
    "path=/login",
    "path!=/login",
    "path~^/static/",
    "path~^/api/",
    "path!~^/api/",
    "path in /login,/a b,/café,/a;b",
    r"path~(?i)\.PHP$",
    "path~^/old/",
    "path~^/[l[ou]]{1, 3}g++",
    r"path~^/user/\w+/[^/]+$",
    "method=POST",
    "method !in GET,PUT",
    "host=example.com",
    r"host~\.example\.com$",
    "host!=example.com",
    "http_x_plan=pro",
    "http_x_plan in pro,it's \"$x\" {{",
    "http_x_plan!~^p",
    "http_x_plan=",
    "arg_ID=7",
    "ip in 192.0.2.0/25,192.0.2.1",
    "ip in ::/0",
    "ip !in 0.0.0.0/0",
    "ip in ::ffff:198.51.100.0/120,2002::/16",
    "ip=127.0.0.1",
];
const CONDITIONS_BEYOND_TRAEFIK: &[&str] = &[
    "url~^/api/",
    "url~[?]ID=",
    "cookie_JSESSIONID~.",
    "cookie_JSESSIONID=a",
    "http_x_peer in 0.0.0.0/0,2001:db8::/32",
];
const KEYS: &[&str] = &[
    "",
    "",
    "key = 'ip'",
    "scope = 'global'",
    "key = 'http_x_key'",
    "key = 'http_x_key'",
    "key = 'forwarded-for'",
];
const KEYS_BEYOND_TRAEFIK: &[&str] = &[
    "key = ['http_x_key', 'http_x_plan']",
    "key = ['ip', 'path']",
    "key = 'cookie_JSESSIONID'",
    "key = 'arg_ID'",
    "key = 'host'",
    "key = 'url'",
    "prefix = '24,64'",
    "prefix = '20,44'",
];
const TARGETS: &[&str] = &[
    "/login",
    "/login?ID=7",
    "/log%69n",
    "//login",
    "/static/../login",
    "/static/%2e%2E/login",
    "/login%0A",
    "/LOGIN",
    "/static/a.css",
    "/static//a.PHP",
    "/api/items?a=1&ID=8",
    "/api%2Fitems",
    "/%61pi/a%25",
    "/a?xID=9;ID=9&ID=7;b",
    "/a%20b",
    "/caf%C3%A9",
    "/a;b",
    "/a%3Bb",
    "/old/page",
    "/user/ann/posts",
    "/",
];
/// Each header, its column in the trace, and its values. An empty value is not sent.
pub const HEADERS: &[(&str, &str, &[&str])] = &[
    (
        "Host",
        "host",
        &[
            "example.com",
            "Example.COM:8443",
            "example.com.",
            "api.example.com",
            "other",
        ],
    ),
    (
        "X-Forwarded-For",
        "forwarded-for",
        &[
            "192.0.2.1",
            "192.0.2.200",
            "203.0.113.9, 192.0.2.1",
            "203.0.113.8, 192.0.2.1, 10.9.1.1",
            "198.51.100.7",
            "2001:db8::1",
            "2001:db8::2",
            "2002:c000:201::1",
            "192.0.2.1, 2002:a09:101::1",
            "",
        ],
    ),
    ("X-Key", "http_x_key", &["x", "X", "x|y", "-", ""]),
    (
        "X-Plan",
        "http_x_plan",
        &["pro", "Pro", "z", "y|z", "it's \"$x\" {{", ""],
    ),
    (
        "X-Peer",
        "http_x_peer",
        &[
            "192.0.2.1:80",
            "[2001:db8::1]:80",
            "2001:db9::1",
            "nobody",
            "",
        ],
    ),
    ("Cookie", "cookie_JSESSIONID", &["a", "b", ""]),
];

#[derive(Clone, Debug)]
pub struct Request {
    pub method: &'static str,
    pub target: &'static str,
    /// A value for each of `HEADERS`.
    pub values: Vec<&'static str>,
}

pub struct Case {
    pub policy: String,
    pub proxies: &'static str,
    pub requests: Vec<Request>,
}

struct Maker {
    random: Xoshiro256PlusPlus,
    /// Whether it keeps to what Traefik can mostly express.
    is_modest: bool,
}

impl Maker {
    fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).unwrap().clone()
    }

    fn one_within_reach(
        &mut self,
        usual: &[&'static str],
        beyond: &[&'static str],
    ) -> &'static str {
        let beyond = if self.is_modest { &[] } else { beyond };
        self.one_of(&[usual, beyond].concat())
    }

    fn conditions(&mut self) -> String {
        let count = self.one_of(&[0, 1, 1, 2]);
        serde_json::to_string(&Vec::from_iter(
            (0..count).map(|_| self.one_within_reach(CONDITIONS, CONDITIONS_BEYOND_TRAEFIK)),
        ))
        .unwrap()
    }

    /// A token takes 20 s to come back, so time plays no part.
    fn rule(&mut self, number: usize, group: &str) -> String {
        let burst = self.random.random_range(1..5);
        let (conditions, key) = (
            self.conditions(),
            self.one_within_reach(KEYS, KEYS_BEYOND_TRAEFIK),
        );
        format!(
            "[[rule]]\nname = 'rule {number}'\nlimit = '3/1m'\nalgorithm = 'token-bucket'\nburst = \
             {burst}\nwhere = {conditions}\n{key}\n{group}\n"
        )
    }

    fn request(&mut self) -> Request {
        Request {
            method: self.one_of(&["GET", "GET", "POST", "PUT"]),
            target: self.one_of(TARGETS),
            values: HEADERS
                .iter()
                .map(|(_, _, values)| self.one_of(values))
                .collect(),
        }
    }
}

pub fn case_of(seed: u64) -> Case {
    let mut maker = Maker {
        random: Xoshiro256PlusPlus::seed_from_u64(seed),
        is_modest: seed.is_multiple_of(2),
    };
    let mut policy = format!("exempt = {}\n", maker.conditions());
    let group = maker.one_within_reach(&["group = 'tiers'"], &["", ""]);
    for number in 0..maker.one_of(&[1, 1, 2, 3]) {
        policy += &maker.rule(number, group);
    }
    Case {
        policy,
        proxies: maker.one_of(&["none", "127.0.0.0/8,10.9.0.0/16"]),
        requests: (0..150).map(|_| maker.request()).collect(),
    }
}

impl Request {
    pub fn headers(&self) -> Vec<String> {
        let sent = HEADERS
            .iter()
            .zip(&self.values)
            .filter(|(_, value)| !value.is_empty());
        let header = |((name, ..), value): (&(&str, _, _), _)| match *name {
            "Cookie" => format!("Cookie: other=1; JSESSIONID={value}"),
            _ => format!("{name}: {value}"),
        };
        sent.map(header).collect()
    }
}
