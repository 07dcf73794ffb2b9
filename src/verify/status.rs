//! The HTTP statuses that mean that a limiter refused.

use std::fmt;

/// What nginx answers unless `limit_req_status` is set.
const NGINX_REFUSAL: u16 = 503;

#[derive(Clone)]
pub struct RefusalStatuses(pub Vec<u16>);

impl RefusalStatuses {
    pub fn contains(&self, status: u16) -> bool {
        self.0.contains(&status)
    }

    /// A status that is not taken for a refusal, but often is one.
    pub fn suspect(&self) -> Option<u16> {
        Some(NGINX_REFUSAL).filter(|&status| !self.contains(status))
    }
}

impl fmt::Display for RefusalStatuses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let statuses: Vec<String> = self.0.iter().map(u16::to_string).collect();
        f.write_str(&statuses.join(" or "))
    }
}
