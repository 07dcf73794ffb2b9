//! `--decisions`: every decision as a row of CSV, with the HTTP reply that it stands for.

use super::NamedFile;
use super::sheet::Rows;
use crate::model::{Error, Result};
use crate::policy::Terms;
use crate::run::DecisionRow;

const COLUMNS: &str = "algorithm,backend,time_us,key,cost,accepted,delay_us,remaining,retry_after_us,reset_us,\
     http_status,x_ratelimit_limit,x_ratelimit_remaining,x_ratelimit_reset,retry_after,variant,\
     limit,window_us,burst,gateway,attempt,decided_by,refused_by,tightest_rule,policy,doubts";

pub struct DecisionLog {
    rows: Rows<NamedFile>,
    name: String,
}

impl DecisionLog {
    pub fn new(file: NamedFile) -> Result<Self> {
        let mut log = Self {
            name: file.name(),
            rows: Rows::new(file),
        };

        log.rows
            .header(COLUMNS)
            .map_err(|cause| Error::writing(&log.name, cause))?;
        Ok(log)
    }

    pub fn write(&mut self, row: DecisionRow) -> Result<()> {
        let DecisionRow {
            selector,
            profile,
            ruling,
            attempt,
            accepted,
            ..
        } = row;
        let set = selector.set;
        let decision = ruling.map(|ruling| ruling.decision);
        let tightest = ruling.and_then(|ruling| ruling.tightest);
        // What is left, and the limit that it is left of, are those of the tightest rule.
        let left = decision.filter(|_| tightest.is_some());
        let terms = tightest.and_then(|rule| selector.terms_for(profile, rule));
        let rule = terms
            .map(Terms::rule)
            .or(set.plain_scope().map(|_| set.lead()));
        let refused_by = ruling.and_then(|ruling| Some(ruling.refusal?.rule));
        let refusing = refused_by.and_then(|rule| selector.terms_for(profile, rule));
        let refusal_status = refusing.map_or(429, |terms| terms.refusal_status);
        let rate = rule.filter(|_| !terms.is_some_and(Terms::is_concurrent));
        let http = left
            .zip(rule)
            .map(|(decision, rule)| rule.http(row.time, &decision));
        let name = |rule: Option<_>| rule.map_or("", |rule| set.name_of(rule));
        let http = http.as_ref();
        self.rows
            .text(set.contender.name())
            .optional(Some(row.backend))
            .number(row.time.0)
            .text(row.key)
            .number(row.cost)
            .optional(Some(accepted))
            .number(decision.map_or(0, |decision| decision.delay_us))
            .optional(left.map(|decision| decision.remaining))
            .optional(decision.and_then(|decision| decision.retry_after_us))
            .optional(left.map(|decision| decision.reset_us))
            .number(if accepted { 200 } else { refusal_status.into() })
            .optional(http.map(|http| http.limit))
            .optional(http.map(|http| http.remaining))
            .optional(http.map(|http| http.reset))
            .optional(http.and_then(|http| http.retry_after))
            .text(row.variant.name.as_deref().unwrap_or_default())
            .optional(rate.map(|rule| rule.quota.limit))
            .optional(rate.map(|rule| rule.quota.window))
            .optional(rate.map(|rule| rule.quota.burst))
            .optional(attempt.map(|attempt| attempt.gateway))
            .optional(attempt.map(|attempt| attempt.number))
            .text(if attempt.is_some_and(|attempt| attempt.is_fallback) {
                "policy"
            } else {
                "algorithm"
            })
            .text(name(refused_by))
            .text(name(tightest))
            .text(set.policy.label())
            .text(
                set.policy
                    .routing()
                    .map_or(String::new(), |_| selector.doubts(profile).join(" ")),
            )
            .end()
            .map_err(|cause| Error::writing(&self.name, cause))
    }

    /// Returns the finished file, which the caller must still `keep` to put it in place.
    pub fn finish(self) -> Result<NamedFile> {
        self.rows
            .finish()
            .map_err(|cause| Error::writing(&self.name, cause))
    }
}
