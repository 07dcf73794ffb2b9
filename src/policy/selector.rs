//! The selector, which turns a request into a claim on each rule that applies to it.

use std::sync::LazyLock;

use super::costs::{CostColumn, CostColumns};
use super::matcher::{Matcher, key_number};
use super::{Claim, Condition, Route, RuleId, RuleKey, RuleSet, Terms, WrittenRule};
use crate::model::Micros;
use crate::trace::extras::{Accounts, Extras, Legend, Profile};
use crate::trace::{Columns, Facts, KeyId, KeyTable, ONE_KEY};

/// Where a rule finds a request's key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum KeyColumn {
    Clients,
    /// Every request has key 0.
    Everyone,
    /// One of the trace's wanted keys, by its number.
    Other(usize),
}

pub struct Selector<'a> {
    pub set: &'a RuleSet,
    legend: &'a Legend,
    matcher: Matcher,
    /// For each profile, the rules that apply in the order of their checks, and their terms.
    applying: Vec<Box<[RuleId]>>,
    terms: Vec<Box<[&'a Terms]>>,
    /// For each profile, the rules under which its requests cost nothing in the end.
    uncounted: Vec<Box<[RuleId]>>,
    sources: Vec<(KeyColumn, CostColumns)>,
    /// Where each rule finds a request's account. That is by its key, unless the rule forgets keys
    /// for lack of room, and so gives one key several accounts in turn.
    account_columns: Vec<KeyColumn>,
    /// The duration's number among the trace's costs, if it has been kept.
    durations: Option<usize>,
}

static EVERYONE: LazyLock<KeyTable> = LazyLock::new(|| {
    let mut names = KeyTable::default();
    names.intern(ONE_KEY);
    names
});

/// The name that a column of this rule's accounts has, if the trace needs one.
pub fn accounts_of(set: &RuleSet, rule: RuleId, legend: &Legend) -> Option<Accounts> {
    let written = &set.policy.rules()[usize::from(rule)];
    set.policy.routing()?;
    Some((key_number(&set.policy, written, legend.wants())?, rule))
}

impl<'a> Selector<'a> {
    pub fn new(set: &'a RuleSet, legend: &'a Legend) -> Self {
        let wants = legend.wants();
        let sources = |rule: &WrittenRule| {
            let key = match key_number(&set.policy, rule, wants) {
                _ if rule.key == RuleKey::Global => KeyColumn::Everyone,
                Some(number) if legend.key_names(number).is_some() => KeyColumn::Other(number),
                _ => KeyColumn::Clients,
            };
            (key, CostColumns::of(rule, wants))
        };
        let matcher = Matcher::new(&set.policy, wants);
        let of_profile = |profile| {
            let marks = legend.marks(profile);
            let mut rules: Vec<(RuleId, &Terms)> = Vec::new();
            match matcher.route(&marks) {
                Some(route) => {
                    rules.extend(
                        set.by_route[route]
                            .iter()
                            .map(|(rule, terms)| (*rule, terms)),
                    );
                    rules.retain(|&(rule, _)| {
                        matcher.rules[usize::from(rule)].finds_its_key(&marks)
                    });
                }
                None => rules.extend(
                    matcher
                        .applying(&marks)
                        .map(|rule| (rule, &set.terms[usize::from(rule)])),
                ),
            }
            let (rules, terms): (Vec<_>, Vec<_>) = rules.into_iter().unzip();
            (rules.into(), terms.into())
        };
        let (applying, terms): (Vec<Box<[RuleId]>>, _) = legend.profiles().map(of_profile).unzip();
        let uncounted = |(profile, rules): (Profile, &[RuleId])| {
            let marks = legend.marks(profile);
            let is_uncounted = |&rule: &RuleId| !matcher.rules[usize::from(rule)].counts(&marks);
            rules.iter().copied().filter(is_uncounted).collect()
        };
        let rules = applying.iter().map(|rules| &rules[..]);
        let uncounted = legend.profiles().zip(rules).map(uncounted).collect();
        let sources: Vec<_> = set.policy.rules().iter().map(sources).collect();
        let account_column = |(rule, &(by_key, _)): (RuleId, &(KeyColumn, _))| {
            let accounts = accounts_of(set, rule, legend);
            let column = accounts.and_then(|accounts| legend.key_of_accounts(accounts));
            column.map_or(by_key, KeyColumn::Other)
        };
        Self {
            account_columns: (0..).zip(&sources).map(account_column).collect(),
            set,
            legend,
            applying,
            terms,
            uncounted,
            sources,
            durations: wants.number_of_duration(),
            matcher,
        }
    }

    pub fn rule_ids(&self) -> std::ops::Range<RuleId> {
        0..self.sources.len() as RuleId
    }

    #[inline(always)]
    pub fn rules_for(&self, profile: Profile) -> &[RuleId] {
        &self.applying[profile as usize]
    }

    /// The terms on which a rule applies to a request with this profile, if it does.
    pub fn terms_for(&self, profile: Profile, rule: RuleId) -> Option<&'a Terms> {
        let place = self
            .rules_for(profile)
            .iter()
            .position(|&other| other == rule)?;
        Some(self.terms[profile as usize][place])
    }

    /// The route of a request with this profile, if the policy has routes and the request takes one.
    pub fn route(&self, profile: Profile) -> Option<&'a Route> {
        let route = self.matcher.route(&self.legend.marks(profile))?;
        Some(&self.set.policy.routing()?.routes[route])
    }

    /// The places of what could make the prediction wrong for a request with this profile.
    pub fn doubts(&self, profile: Profile) -> Vec<String> {
        let marks = self.legend.marks(profile);
        let doubts = self
            .matcher
            .router
            .iter()
            .flat_map(|router| router.doubts_among(&marks));
        doubts.map(|doubt| doubt.place.name.clone()).collect()
    }

    /// Returns the first exemption that holds for a request with this profile.
    pub fn exemption(&self, profile: Profile) -> Option<&'a Condition> {
        let marks = self.legend.marks(profile);
        let first = self
            .matcher
            .exempt
            .iter()
            .position(|check| check.holds(&marks))?;
        Some(&self.set.policy.exempt()[first])
    }

    /// Whether the rule is sure to apply to every request.
    pub fn always_applies(&self, rule: RuleId) -> bool {
        self.applying.iter().all(|rules| rules.contains(&rule))
    }

    /// The most rules that apply to one request.
    pub fn most_claims(&self) -> usize {
        self.applying
            .iter()
            .map(|rules| rules.len())
            .max()
            .unwrap_or(0)
    }

    #[inline(always)]
    pub fn key_column(&self, rule: RuleId) -> KeyColumn {
        self.sources[usize::from(rule)].0
    }

    #[inline(always)]
    pub fn account_column(&self, rule: RuleId) -> KeyColumn {
        self.account_columns[usize::from(rule)]
    }

    /// Returns the column if all the rules take their keys from the same one.
    pub fn shared_column(&self) -> Option<KeyColumn> {
        let first = self.account_column(0);
        let is_shared = self.account_columns.iter().all(|&column| column == first);
        is_shared.then_some(first)
    }

    /// Names two rules whose keys differ, as in `"login" and "all" have different keys`.
    pub fn differing_keys(&self) -> Option<String> {
        let other = self
            .rule_ids()
            .find(|&rule| self.account_column(rule) != self.account_column(0))?;
        let [first, other] =
            [0, other].map(|rule| crate::model::text::quoted(self.set.name_of(rule)));
        Some(format!("the rules {first} and {other} have different keys"))
    }

    /// The names of the keys in a column.
    pub fn names<'n>(&'n self, column: KeyColumn, clients: &'n KeyTable) -> &'n KeyTable {
        match column {
            KeyColumn::Clients => clients,
            KeyColumn::Everyone => &EVERYONE,
            KeyColumn::Other(number) => {
                self.legend.key_names(number).expect("the column is in use")
            }
        }
    }

    /// The name of the key that a claim is on.
    pub fn key_name<'n>(&'n self, claim: &Claim, clients: &'n KeyTable) -> &'n [u8] {
        self.names(self.account_column(claim.rule), clients)
            .name(claim.key)
    }

    /// Whether the rule charges the trace's own costs.
    pub fn charges_own_cost(&self, rule: RuleId) -> bool {
        self.sources[usize::from(rule)].1.cost == CostColumn::Requests
            && !self.set.terms[usize::from(rule)].settles
    }

    /// The most that the rule could charge if it applied to every request.
    pub fn total_cost(&self, rule: RuleId, facts: &Facts) -> u64 {
        let total = |column| match column {
            CostColumn::Requests => facts.total_cost,
            CostColumn::Fixed(cost) => cost.saturating_mul(facts.requests),
            CostColumn::Other(number) => self.legend.total_cost(number),
        };
        let CostColumns { cost, reserve } = self.sources[usize::from(rule)].1;
        total(cost).saturating_add(total(reserve))
    }

    /// The final cost under a rule of the request whose extras are in `row`.
    #[inline(always)]
    pub fn cost(&self, rule: RuleId, extras: &Extras, row: usize, own_cost: u64) -> u64 {
        let settles = self.set.terms[usize::from(rule)].settles;
        if settles && self.uncounted[extras.profile(row) as usize].contains(&rule) {
            return 0;
        }
        let column = self.sources[usize::from(rule)].1.cost;
        column.amount(own_cost, |number| extras.cost(number, row))
    }

    /// What the same request reserves, under a rule that settles.
    #[inline(always)]
    pub fn reserve(&self, rule: RuleId, extras: &Extras, row: usize, own_cost: u64) -> u64 {
        let column = self.sources[usize::from(rule)].1.reserve;
        column.amount(own_cost, |number| extras.cost(number, row))
    }

    /// How long the request whose extras are in `row` takes.
    #[inline(always)]
    pub fn duration(&self, extras: &Extras, row: usize) -> Micros {
        Micros(self.durations.map_or(0, |number| extras.cost(number, row)))
    }

    /// Replaces `claims` with those of the request whose extras are in `row`.
    #[inline(always)]
    pub fn select(
        &self,
        claims: &mut Vec<Claim<'a>>,
        extras: &Extras,
        row: usize,
        client: KeyId,
        own_cost: u64,
    ) {
        let profile = extras.profile(row);
        let applying = self
            .rules_for(profile)
            .iter()
            .zip(&self.terms[profile as usize]);
        let duration = self.duration(extras, row);
        claims.clear();
        claims.extend(applying.map(|(&rule, terms)| {
            let cost = self.cost(rule, extras, row, own_cost);
            let claim = Claim {
                rule,
                key: self.account_column(rule).key(extras, row, client),
                duration,
                ..Claim::alone(terms, cost)
            };
            if terms.settles {
                claim.settling(self.reserve(rule, extras, row, own_cost), cost)
            } else {
                claim
            }
        }));
    }

    /// The same, for a row of a trace in time order.
    #[inline(always)]
    pub fn select_row(&self, claims: &mut Vec<Claim<'a>>, columns: &Columns, row: usize) {
        let request = columns.get(row);
        self.select(claims, &columns.extras, row, request.key, request.cost);
    }
}

impl KeyColumn {
    #[inline(always)]
    pub fn key(self, extras: &Extras, row: usize, client: KeyId) -> KeyId {
        match self {
            Self::Clients => client,
            Self::Everyone => 0,
            Self::Other(number) => extras.key(number, row),
        }
    }
}
