//! The figures of one rule in a result.

use crate::model::parse::word_enum;
use crate::replay::RuleAudit;

word_enum! {
    pub enum RuleFigure {
        Applied = "applied",
        Rejected = "rejected",
        KeysThrottled = "keys_throttled",
        PeakWindow = "peak_window",
        Leaked = "leaked",
        RefusedAlone = "refused_alone",
    }
}

impl RuleFigure {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Applied => "Requests that the rule applied to.",
            Self::Rejected => "Requests that it was the first in the policy to refuse.",
            Self::KeysThrottled => {
                "How many of its own keys it refused. For a global rule, the table counts clients."
            }
            Self::PeakWindow => {
                "The most that one of its keys was served in any stretch as long as its window."
            }
            Self::Leaked => {
                "Requests that were served although they took one of its keys past its limit."
            }
            Self::RefusedAlone => "Requests that it refused and every other rule had room for.",
        }
    }

    /// A limit on requests in flight has no window to judge.
    pub fn needs_a_rate(self) -> bool {
        matches!(self, Self::PeakWindow | Self::Leaked)
    }

    pub fn of(self, rule: &RuleAudit) -> u64 {
        match self {
            Self::Rejected => rule.rejected,
            Self::KeysThrottled => rule.keys_throttled,
            Self::RefusedAlone => rule.refused_alone,
            Self::Applied => rule.audit.requests(),
            Self::PeakWindow => rule.audit.worst.peak,
            Self::Leaked => rule.audit.leaked,
        }
    }
}
