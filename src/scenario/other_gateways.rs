//! Recognises the configuration of a gateway that ratesim cannot read, and says how to write its
//! limit as a rule.

use regex::Regex;

use crate::model::{Error, bad_input};

struct Unread {
    product: &'static str,
    /// An expression that finds a sign of the product's configuration.
    sign: &'static str,
    /// A limit as the product writes it, and the settings of the rule that is nearest to it.
    example: &'static str,
    settings: &'static [&'static str],
}

const UNREAD: &[Unread] = &[
    Unread {
        product: "HAProxy",
        sign: r"(?m)^\s*(stick-table\s|http-request\s|(frontend|backend)\s+[\w.-]+\s*$|defaults\s*$)",
        example: "a table of http_req_rate(10s) that tracks src, and denies above 20",
        settings: &[
            r#"limit = "20/10s""#,
            r#"algorithm = "sliding-counter""#,
            "count_refused = true",
        ],
    },
    Unread {
        product: "Envoy",
        sign: r"envoy\.(filters|extensions)|static_resources|envoyproxy\.io|tokens_per_fill",
        example: "a token_bucket with max_tokens 50, tokens_per_fill 10 and a fill_interval of 1s",
        settings: &[
            r#"limit = "10/1s""#,
            "burst = 50",
            r#"algorithm = "token-bucket""#,
            r#"scope = "global""#,
        ],
    },
    Unread {
        product: "Traefik",
        sign: r#"traefik\.|\bmiddlewares["']?\s*[:.\]]|\brateLimit["']?\s*[:\]]"#,
        example: "a rateLimit with average 10, period 1s and burst 50",
        settings: &[
            r#"limit = "10/1s""#,
            "burst = 50",
            r#"algorithm = "token-bucket""#,
        ],
    },
    Unread {
        product: "Kong",
        sign: r#"_format_version|konghq\.com|\b(name|plugin)["']?:\s*["']?rate-limiting"#,
        example: "the rate-limiting plugin with minute: 100",
        settings: &[r#"limit = "100/1m""#, r#"algorithm = "fixed-window""#],
    },
    Unread {
        product: "ingress-nginx",
        sign: r"nginx\.ingress\.kubernetes\.io/",
        example: "limit-rps: 10, with its usual burst multiplier of 5",
        settings: &[
            r#"limit = "10/1s""#,
            "burst = 51",
            r#"algorithm = "token-bucket""#,
        ],
    },
    Unread {
        product: "a gateway, in YAML or JSON",
        sign: r#"\A(\s*(#.*|---)\n)*\s*((- )?[\w.-]+:(\s|$)|\{\s*")"#,
        example: "100 requests a minute for each client",
        settings: &[r#"limit = "100/1m""#],
    },
];

/// The error for a policy file that is some other gateway's configuration.
pub fn refusal(file: &str, text: &str) -> Option<Error> {
    let fits = |unread: &&Unread| {
        Regex::new(unread.sign)
            .expect("it is a sound expression")
            .is_match(text)
    };
    let Unread {
        product,
        example,
        settings,
        ..
    } = UNREAD.iter().find(fits)?;
    Some(bad_input!(
        "{file} is a configuration for {product}, and ratesim reads only nginx's. Write its limits \
         as rules in a .toml file; `ratesim init --policy` shows every setting. For {example}:\n\n\
         [[rule]]\nname = \"client\"\n{}",
        settings.join("\n")
    ))
}
