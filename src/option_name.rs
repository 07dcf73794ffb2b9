//! The options that a message may point to. Each front end has its own way to write them.

use crate::model::parse::{Words, word_enum};
use crate::model::{Mention, Message, Place};

word_enum! {
    pub enum OptionName {
        Algorithm = "algorithm",
        Assume = "assume",
        At = "at",
        Backend = "backend",
        Burst = "burst",
        By = "by",
        ClientHeader = "client-header",
        Cost = "cost",
        CountIf = "count-if",
        Delimiter = "delimiter",
        DryRun = "dry-run",
        Duration = "duration",
        DurationUnit = "duration-unit",
        Each = "each",
        Exclude = "exclude",
        Field = "field",
        For = "for",
        Format = "format",
        Forwarded = "forwarded",
        From = "from",
        Frontier = "frontier",
        Gateways = "gateways",
        Header = "header",
        InFlight = "in-flight",
        Into = "into",
        Key = "key",
        Limit = "limit",
        LogFormat = "log-format",
        Lookup = "lookup",
        MaxCost = "max-cost",
        MaxDelay = "max-delay",
        MaxDuration = "max-duration",
        MaxMemory = "max-memory",
        MaxNewlyThrottled = "max-newly-throttled",
        MaxRejected = "max-rejected",
        MaxRequests = "max-requests",
        MaxThrottledKeys = "max-throttled-keys",
        MaxWorse = "max-worse",
        Name = "name",
        NginxRoot = "nginx-root",
        NoHeader = "no-header",
        NoKey = "no-key",
        Pattern = "pattern",
        Policy = "policy",
        Prefix = "prefix",
        Request = "request",
        Requests = "requests",
        Reserve = "reserve",
        Rule = "rule",
        Scope = "scope",
        SkipBadRows = "skip-bad-rows",
        Spare = "spare",
        Spread = "spread",
        StatusField = "status-field",
        Stop = "stop",
        Store = "store",
        Time = "time",
        TimeFormat = "time-format",
        TimeIsEnd = "time-is-end",
        TimeIsStart = "time-is-start",
        TimeUnit = "time-unit",
        Timeout = "timeout",
        Timezone = "timezone",
        TrustedProxies = "trusted-proxies",
        Until = "until",
        Vary = "vary",
        Where = "where",
        Workers = "workers",
        ZoneKey = "zone-key",
    }
}

impl OptionName {
    pub fn set_to(self, value: impl ToString) -> Mention {
        Mention {
            value: Some(value.to_string()),
            ..self.into()
        }
    }
}

impl From<OptionName> for Mention {
    fn from(option: OptionName) -> Self {
        Self {
            option: OptionName::WORDS[option as usize],
            value: None,
        }
    }
}

impl From<OptionName> for Message {
    fn from(option: OptionName) -> Self {
        Mention::from(option).into()
    }
}

/// Lets an option stand where a line of a file would.
impl From<OptionName> for Place {
    fn from(option: OptionName) -> Self {
        Self {
            name: Message::from(option).with_flags(),
            line: String::new(),
        }
    }
}
