//! The options that a message may point to. Each front end has its own way to write them.

use super::parse::word_enum;

word_enum! {
    pub enum OptionName {
        Algorithm = "algorithm",
        Assume = "assume",
        At = "at",
        Backend = "backend",
        Burst = "burst",
        ClientHeader = "client-header",
        Cost = "cost",
        Delimiter = "delimiter",
        DryRun = "dry-run",
        Duration = "duration",
        DurationUnit = "duration-unit",
        Exclude = "exclude",
        Field = "field",
        For = "for",
        Format = "format",
        Forwarded = "forwarded",
        From = "from",
        Frontier = "frontier",
        Gateways = "gateways",
        Header = "header",
        Key = "key",
        Limit = "limit",
        LogFormat = "log-format",
        Lookup = "lookup",
        MaxDelay = "max-delay",
        MaxDuration = "max-duration",
        MaxMemory = "max-memory",
        MaxRejected = "max-rejected",
        MaxRequests = "max-requests",
        MaxThrottledKeys = "max-throttled-keys",
        NoHeader = "no-header",
        NoKey = "no-key",
        Pattern = "pattern",
        Policy = "policy",
        Prefix = "prefix",
        Request = "request",
        Requests = "requests",
        Rule = "rule",
        Scope = "scope",
        SkipBadRows = "skip-bad-rows",
        Spread = "spread",
        StatusField = "status-field",
        Store = "store",
        Time = "time",
        TimeFormat = "time-format",
        TimeIsEnd = "time-is-end",
        TimeIsStart = "time-is-start",
        TimeUnit = "time-unit",
        Timeout = "timeout",
        Timezone = "timezone",
        Until = "until",
        Vary = "vary",
        Where = "where",
        Workers = "workers",
        ZoneKey = "zone-key",
    }
}

/// An option in a message, perhaps with a value to give it.
#[derive(Debug, Clone, PartialEq)]
pub struct Mention {
    pub option: OptionName,
    /// The value as it is to be shown, in quotes if it needs them.
    pub value: Option<String>,
}

impl OptionName {
    pub fn set_to(self, value: impl ToString) -> Mention {
        Mention {
            option: self,
            value: Some(value.to_string()),
        }
    }
}

impl Mention {
    /// Writes the mention as the flag with this name.
    pub fn as_flag(&self, name: impl std::fmt::Display) -> String {
        match &self.value {
            Some(value) => format!("--{name} {value}"),
            None => format!("--{name}"),
        }
    }
}
