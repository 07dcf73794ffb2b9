//! What is limited, by which key, and how several limits decide together.
//!
//! ```text
//! request ─▶ selector ─▶ a claim for each rule that applies ─▶ check all ─▶ charge all ─▶ ruling
//! ```
//!
//! A [`Policy`] holds the rules as they were written. A [`RuleSet`] is a policy in which every rule
//! has been given its algorithm. The [`Selector`] turns a request into [`Claim`]s, and nothing
//! after it knows of fields or conditions. [`admit`] decides them against [`Accounts`], wherever
//! those are kept. A [`Settlement`] corrects the charges once the request has ended.

mod assumed;
mod classes;
mod contender;
mod costs;
mod counting;
mod coverage;
mod decide;
mod definition;
mod matcher;
mod online;
mod routing;
mod rule;
mod scope;
mod script;
mod selector;
mod set;
mod settle;
mod stack;
mod tables;
#[cfg(test)]
mod tests;
mod written;

pub use self::assumed::{Assumed, Assumption, Point, assumption_flag};
pub use self::classes::{Class, Classes};
pub use self::contender::Contender;
pub use self::counting::Counting;
pub use self::coverage::{Coverage, Unmatched};
pub use self::decide::{
    Account, Accounts, Change, Claim, Refusal, Ruling, Verdict, admit, charge_for, dry_run_apart,
    enforce, rehearse, report,
};
pub use self::definition::Policy;
pub use self::online::OnlineLimiter;
pub use self::routing::{Room, Route, Routing, RuleUse, Translation};
pub use self::rule::Rule;
pub use self::scope::{Keyed, Scope, keyed_by_scope};
pub use self::selector::{KeyColumn, Selector, accounts_of};
pub use self::set::{RuleId, RuleSet, Terms};
pub use self::settle::{Settlement, Unsettled, admit_or_settle, settle_rows};
pub use self::stack::Stack;
pub use self::tables::{AccountMap, Tables};
pub use self::written::{Condition, RuleCost, RuleKey, WrittenRule};
