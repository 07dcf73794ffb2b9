//! The HTTP statuses that mean that a limiter refused.

use std::fmt;

use crate::policy::Policy;

/// What nginx answers unless `limit_req_status` is set.
const NGINX_REFUSAL: u16 = 503;

#[derive(Clone)]
pub struct RefusalStatuses {
    pub all: Vec<u16>,
    /// Whether each request's route says which of them applies to it.
    pub goes_by_route: bool,
}

impl RefusalStatuses {
    pub fn named(statuses: &[u16]) -> Self {
        Self {
            all: statuses.into(),
            goes_by_route: false,
        }
    }

    /// The statuses with which the policy refuses.
    pub fn of(policy: &Policy) -> Self {
        let Some(routing) = policy.routing() else {
            return Self::named(&[429]);
        };
        Self {
            all: routing.refusal_statuses(),
            goes_by_route: true,
        }
    }

    pub fn contains(&self, status: u16) -> bool {
        self.all.contains(&status)
    }

    /// A status that is not taken for a refusal, but often is one.
    pub fn suspect(&self) -> Option<u16> {
        Some(NGINX_REFUSAL).filter(|&status| !self.contains(status) && !self.goes_by_route)
    }
}

impl fmt::Display for RefusalStatuses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let statuses: Vec<String> = self.all.iter().map(u16::to_string).collect();
        f.write_str(&statuses.join(" or "))
    }
}
