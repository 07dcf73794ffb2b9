//! The figures of the upstream behind a limiter.

use super::Unit;
use crate::model::parse::{Words, word_enum};
use crate::upstream::UpstreamFigures;

word_enum! {
    pub enum UpstreamFigure {
        Completed = "completed",
        Dropped = "dropped",
        TimedOut = "timed_out",
        MeanWait = "mean_wait_us",
        P99Latency = "p99_latency_us",
    }
}

impl UpstreamFigure {
    /// A newline is where the heading may break.
    pub fn heading(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Dropped => "dropped",
            Self::TimedOut => "timed\nout",
            Self::MeanWait => "mean\nwait",
            Self::P99Latency => "latency\np99",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Completed => "Requests whose work ended before their client gave up.",
            Self::Dropped => "Requests that found every worker and every waiting place taken.",
            Self::TimedOut => "Requests whose work was done, but too late for their client.",
            Self::MeanWait => {
                "How long a request that was not dropped waited for a worker, on average."
            }
            Self::P99Latency => {
                "99% of the requests that were not dropped ended within this time of being sent."
            }
        }
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::MeanWait | Self::P99Latency => Unit::Time,
            _ => Unit::Count,
        }
    }

    pub fn of(self, figures: &UpstreamFigures) -> u64 {
        match self {
            Self::Completed => figures.completed,
            Self::Dropped => figures.dropped,
            Self::TimedOut => figures.timed_out,
            Self::MeanWait => figures.mean_wait.0,
            Self::P99Latency => figures.p99_latency.0,
        }
    }
}

impl serde::Serialize for UpstreamFigures {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(UpstreamFigure::all().map(|figure| (figure, figure.of(self))))
    }
}
