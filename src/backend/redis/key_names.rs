//! The names of the Redis keys that hold one account.

use super::Keyspace;
use crate::backend::store::Calls;
use crate::policy::Claim;

pub struct KeyNames {
    pub state: String,
    pub ban: Option<String>,
}

impl KeyNames {
    /// Rules that share a key share its hash tag, and so its shard.
    pub fn of(claim: &Claim, calls: &Calls, keyspace: &Keyspace) -> Self {
        let mut state = keyspace.name(calls.key_name(claim));
        if calls.selector.set.terms.len() > 1 {
            state += &format!(":{}", claim.rule);
        }
        Self {
            ban: claim.terms.ban.map(|_| format!("{state}:ban")),
            state,
        }
    }

    pub fn all(self) -> impl Iterator<Item = String> {
        std::iter::once(self.state).chain(self.ban)
    }
}
