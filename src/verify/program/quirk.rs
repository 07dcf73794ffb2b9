//! The well-known ways in which a limiter departs from its algorithm.

use crate::algorithm::Algorithm;
use crate::model::parse::word_enum;

word_enum! {
    /// What sort of difference it is, from the mildest to the worst.
    #[derive(PartialOrd, Ord)]
    pub enum Kind {
        /// The arithmetic is coarser than the model's.
        Rounding = "rounding",
        /// A choice that working limiters make either way.
        Convention = "convention",
        Fault = "fault",
    }
}

word_enum! {
    /// If two quirks explain a program equally well, the earlier one is named.
    pub enum Quirk {
        AcceptsAll = "accepts-everything",
        RefusesAll = "refuses-everything",
        SharedKeys = "shared-keys",
        NeverRecovers = "never-recovers",
        ClosedEdge = "closed-edge",
        CountsRefusals = "counts-refusals",
        OwnWindows = "own-windows",
        RestartsWindow = "restarts-window",
        RefusalOpensWindow = "refusal-opens-window",
        KeyOffsets = "key-offsets",
        UnroundedEstimate = "unrounded-estimate",
        NearestEstimate = "nearest-estimate",
        StartsEmpty = "starts-empty",
        RefillsByToken = "refills-by-token",
        RefillsByWindow = "refills-by-window",
        IgnoresBurst = "ignores-burst",
        OneOver = "one-over",
        OneUnder = "one-under",
        IgnoresCost = "ignores-cost",
        ChargesOne = "charges-one",
        Overdraws = "overdraws",
        ForgetsKeys = "forgets-keys",
        MergesTies = "merges-ties",
        RenewsExpiry = "renews-expiry",
        StalePrevious = "stale-previous-window",
        ReversedWeight = "reversed-weight",
        NoCap = "no-cap",
        LosesParts = "loses-part-tokens",
        LosesPartsOnRefill = "loses-part-tokens-on-refill",
        LosesPartsOnAccept = "loses-part-tokens-on-accept",
        RefillsTwice = "refills-twice",
        DropsRefill = "drops-refill",
        RefusalEmpties = "refusal-empties",
        NeedsSpareToken = "needs-spare-token",
        SpendsPartToken = "spends-part-token",
        WholeRate = "whole-rate",
        WholeInterval = "whole-interval",
        MillisecondClock = "millisecond-clock",
        SecondClock = "second-clock",
    }
}

impl Quirk {
    /// Whether a limiter of this algorithm could have the quirk.
    pub fn fits(self, algorithm: Algorithm) -> bool {
        use Algorithm::{AnchoredWindow, FixedWindow, SlidingCounter, SlidingLog};
        match self {
            Self::AcceptsAll
            | Self::RefusesAll
            | Self::SharedKeys
            | Self::NeverRecovers
            | Self::ForgetsKeys
            | Self::CountsRefusals
            | Self::OneOver
            | Self::OneUnder
            | Self::IgnoresCost
            | Self::ChargesOne
            | Self::Overdraws
            | Self::MillisecondClock
            | Self::SecondClock => true,
            Self::ClosedEdge => matches!(algorithm, SlidingLog | AnchoredWindow),
            Self::OwnWindows => matches!(algorithm, FixedWindow | SlidingCounter),
            Self::RefusalOpensWindow | Self::RenewsExpiry => algorithm == AnchoredWindow,
            Self::KeyOffsets => algorithm == FixedWindow,
            Self::MergesTies => algorithm == SlidingLog,
            Self::RestartsWindow
            | Self::UnroundedEstimate
            | Self::NearestEstimate
            | Self::StalePrevious
            | Self::ReversedWeight => algorithm == SlidingCounter,
            Self::StartsEmpty
            | Self::RefillsByToken
            | Self::RefillsByWindow
            | Self::IgnoresBurst
            | Self::NoCap
            | Self::LosesParts
            | Self::LosesPartsOnRefill
            | Self::LosesPartsOnAccept
            | Self::RefillsTwice
            | Self::DropsRefill
            | Self::RefusalEmpties
            | Self::NeedsSpareToken
            | Self::SpendsPartToken
            | Self::WholeRate
            | Self::WholeInterval => algorithm.has_burst(),
        }
    }

    /// The quirk's kind, and what it is in words.
    pub fn told(self) -> (Kind, &'static str) {
        use Kind::{Convention, Fault, Rounding};
        match self {
            Self::AcceptsAll => (Fault, "It accepts every request."),
            Self::RefusesAll => (Fault, "It refuses every request."),
            Self::SharedKeys => (
                Fault,
                "All keys share one state, so one client uses up another's limit. Keep a state \
                 for each key.",
            ),
            Self::NeverRecovers => (
                Fault,
                "Room never comes back. It may read the real clock and not the request's time, or \
                 take microseconds for a larger unit.",
            ),
            Self::ClosedEdge => (
                Convention,
                "The window's edge is closed: a request that is exactly one window old still \
                 counts. In the model it has just expired.",
            ),
            Self::CountsRefusals => (
                Convention,
                "Refusals are counted too. A client that keeps trying stays shut out, where the \
                 model charges only what it accepts.",
            ),
            Self::OwnWindows => (
                Convention,
                "Its windows are anchored at the key's first request, and follow one another from \
                 there. The model's windows start at the multiples of the window.",
            ),
            Self::RestartsWindow => (
                Convention,
                "A window is anchored at the first request after the last one ended. The model's \
                 windows start at the multiples of the window.",
            ),
            Self::RefusalOpensWindow => (
                Convention,
                "A refused request opens a window. In the model only an accepted one does.",
            ),
            Self::KeyOffsets => (
                Convention,
                "Each key's windows are offset by an amount of its own, so that not all clients \
                 start again at once. The model's windows start at the multiples of the window.",
            ),
            Self::ForgetsKeys => (
                Fault,
                "Its store forgets a key when enough others have come, as a small cache does, and \
                 that client starts afresh. Give it room for all the clients of one window.",
            ),
            Self::UnroundedEstimate => (
                Convention,
                "The estimate is not rounded down before the cost is added, so it is stricter \
                 than the model by less than one request.",
            ),
            Self::StartsEmpty => (
                Convention,
                "A new key's bucket starts empty, so its first request is refused. The model's \
                 bucket starts full.",
            ),
            Self::RefillsByToken => (
                Convention,
                "Whole tokens come on a fixed beat, which goes on while the bucket is full. The \
                 model refills continuously.",
            ),
            Self::RefillsByWindow => (
                Convention,
                "A whole window's tokens come at once. The model refills continuously.",
            ),
            Self::IgnoresBurst => (
                Fault,
                "The bucket holds the limit and not the burst. Read RATESIM_BURST.",
            ),
            Self::OneOver => (
                Fault,
                "It is off by one, and has room for one too many. Look for a <= that should be <.",
            ),
            Self::OneUnder => (
                Fault,
                "It is off by one, and has room for one too few. Look for a < that should be <=.",
            ),
            Self::IgnoresCost => (Fault, "It counts every request as 1, whatever its cost."),
            Self::ChargesOne => (Fault, "It checks the cost, but then charges only 1."),
            Self::NearestEstimate => (
                Convention,
                "The estimate is rounded to the nearest whole number. The model rounds it down.",
            ),
            Self::Overdraws => (
                Fault,
                "It checks for any room at all and then charges the whole cost, so a costly \
                 request overdraws the limit.",
            ),
            Self::MergesTies => (
                Fault,
                "It merges simultaneous requests into one entry, as a set of timestamps does. \
                 Give each entry a name of its own.",
            ),
            Self::RenewsExpiry => (
                Fault,
                "Each request that it counts renews the window's expiry, as EXPIRE after every \
                 INCR does, so a steady client's count never starts again. Set the expiry once.",
            ),
            Self::StalePrevious => (
                Fault,
                "After an idle window, an old count is still taken for the previous window's. It \
                 should be 0.",
            ),
            Self::ReversedWeight => (
                Fault,
                "The previous window is weighted by the time that has passed. It should be \
                 weighted by the time that is left.",
            ),
            Self::NoCap => (
                Fault,
                "The bucket has no top, so an idle client saves up without end. Cap the tokens at \
                 the burst.",
            ),
            Self::LosesParts | Self::LosesPartsOnRefill | Self::LosesPartsOnAccept => (
                Fault,
                "It loses part of a token: the refill is rounded down to whole tokens, but the \
                 stored time moves to now. Keep the fraction.",
            ),
            Self::RefillsTwice => (
                Fault,
                "A refusal stores the refill but not the time, so the same time earns tokens \
                 again at each try. Store both or neither.",
            ),
            Self::DropsRefill => (
                Fault,
                "A refusal stores the time but not the refill, so a client that keeps trying \
                 earns nothing. Store both or neither.",
            ),
            Self::RefusalEmpties => (
                Fault,
                "A refusal empties the bucket, so a client that keeps trying never has a whole \
                 token. A refusal should spend nothing.",
            ),
            Self::NeedsSpareToken => (
                Fault,
                "It refuses when there are exactly enough tokens. Look for a > that should be >=.",
            ),
            Self::SpendsPartToken => (
                Fault,
                "It accepts on any part of a token, as `tokens > 0` does. Compare with the cost.",
            ),
            Self::WholeRate => (
                Fault,
                "The rate is cut to a whole number a second, as integer division does. Multiply \
                 before you divide.",
            ),
            Self::WholeInterval => (
                Rounding,
                "The time between tokens is cut to whole microseconds, so each comes up to 1 µs \
                 early.",
            ),
            Self::MillisecondClock => (
                Rounding,
                "It answers as a clock in whole milliseconds would, so a decision can be off by up \
                 to 1 ms.",
            ),
            Self::SecondClock => (
                Rounding,
                "Its clock counts whole seconds, so a decision can be off by up to 1 s.",
            ),
        }
    }
}

/// A set of quirks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Quirks(u64);

impl Quirks {
    pub fn with(self, quirk: Quirk) -> Self {
        Self(self.0 | 1 << quirk as u8)
    }

    pub fn has(self, quirk: Quirk) -> bool {
        self.with(quirk) == self
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }
}
