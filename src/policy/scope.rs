//! Whose requests count against a limit that stands alone.

use crate::model::Result;
use crate::model::parse::word_enum;
use crate::trace::{Budget, Workload};

word_enum! {
    /// Whose requests count against one limit: each client's own, or everyone's together.
    #[derive(Default)]
    pub enum Scope {
        #[default]
        Key = "key",
        Global = "global",
    }
}

impl Scope {
    /// Whether one client's requests can get another's refused.
    pub fn mixes_clients(self) -> bool {
        self != Self::Key
    }

    /// Adds the memory that this scope needs to the budget.
    pub fn budget(self, budget: Budget) -> Budget {
        match self {
            Self::Key => budget,
            Self::Global => budget.mixing_clients("a global limit"),
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Key => "for each key",
            Self::Global => "for all keys together",
        }
    }
}

/// The traffic as a rule sees it: the same requests in the same order, each under the rule's key.
#[derive(Clone, Copy)]
pub struct Keyed<'a> {
    pub traffic: &'a Workload,
    /// The same requests under their clients' keys.
    pub clients: &'a Workload,
}

impl Keyed<'_> {
    pub fn keys_are_clients(&self) -> bool {
        std::ptr::eq(self.traffic, self.clients)
    }
}

pub fn keyed_by_scope(clients: &Workload, scope: Scope) -> Result<Keyed<'_>> {
    let traffic = match scope {
        Scope::Key => clients,
        Scope::Global => clients.under_one_key()?,
    };
    Ok(Keyed { traffic, clients })
}
