//! Recognises the configuration of a gateway that ratesim cannot read, and says how to write its
//! limit as a rule.

use regex::Regex;

use crate::model::{Error, bad_input};

pub struct Unread {
    pub product: &'static str,
    /// An expression that finds a sign of the product's configuration.
    pub sign: &'static str,
    /// A limit as the product writes it, and the settings of the rule that is nearest to it.
    pub example: &'static str,
    pub settings: &'static [&'static str],
}

/// Gateways that have no folder.
const OTHERS: &[Unread] = &[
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
];

const ANY_OTHER: Unread = Unread {
    product: "a gateway, in YAML or JSON",
    sign: r#"\A(\s*(#.*|---)\n)*\s*((- )?[\w.-]+:(\s|$)|\{\s*")"#,
    example: "100 requests a minute for each client",
    settings: &[r#"limit = "100/1m""#],
};

impl Unread {
    pub fn find(text: &str, listed: impl Iterator<Item = &'static Self>) -> Option<&'static Self> {
        let mut all = OTHERS.iter().chain(listed).chain([&ANY_OTHER]);
        all.find(|unread| {
            Regex::new(unread.sign)
                .expect("it is a sound expression")
                .is_match(text)
        })
    }

    pub fn refusal(&self, file: &str) -> Error {
        let Self {
            product, example, ..
        } = self;
        bad_input!(
            "{file} is a configuration for {product}, which ratesim cannot read. Write its limits as \
             rules in a .toml file; `ratesim init --policy` shows every setting. For {example}:\n\n\
             [[rule]]\nname = \"client\"\n{}",
            self.settings.join("\n")
        )
    }
}
