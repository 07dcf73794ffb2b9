//! The figures of one rule in a result.

use crate::audit::SettledAudit;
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
        ServedCost = "served_cost",
        RefusedCost = "refused_cost",
        Reserved = "reserved",
        Unused = "unused",
        ChargedLate = "charged_late",
        RefusedWithRoom = "refused_with_room",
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
            Self::ServedCost => "The final costs of the requests that were served.",
            Self::RefusedCost => "What the refused requests would have cost.",
            Self::Reserved => "What the requests that were served were charged on arrival.",
            Self::Unused => {
                "What was reserved and never used. It kept others out until it was given back."
            }
            Self::ChargedLate => {
                "What was used beyond a reservation, and so charged only at a request's end."
            }
            Self::RefusedWithRoom => {
                "Requests that the rule refused although the true use of the last window left room for them."
            }
        }
    }

    /// A limit on requests in flight has no window to judge.
    pub fn needs_a_rate(self) -> bool {
        matches!(self, Self::PeakWindow | Self::Leaked)
    }

    /// Only a rule that settles has such a figure.
    pub fn needs_settling(self) -> bool {
        self as usize >= Self::ServedCost as usize
    }

    pub fn of(self, rule: &RuleAudit) -> u64 {
        let settled = |figure: fn(&SettledAudit) -> u64| rule.settled.as_ref().map_or(0, figure);
        match self {
            Self::Rejected => rule.rejected,
            Self::KeysThrottled => rule.keys_throttled,
            Self::RefusedAlone => rule.refused_alone,
            Self::Applied => rule.audit.requests(),
            Self::PeakWindow => rule.audit.worst.peak,
            Self::Leaked => rule.audit.leaked,
            Self::ServedCost => settled(|audit| audit.used),
            Self::RefusedCost => settled(|audit| audit.refused_cost),
            Self::Reserved => settled(|audit| audit.reserved),
            Self::Unused => settled(|audit| audit.unused),
            Self::ChargedLate => settled(|audit| audit.charged_late),
            Self::RefusedWithRoom => settled(|audit| audit.refused_with_room),
        }
    }
}
