//! A policy as it was written: its rules and its exemptions.

use std::path::PathBuf;
use std::sync::Arc;

use super::costs::{CostColumn, CostColumns};
use super::matcher::Matcher;
use super::{Condition, Contender, Routing, RuleCost, RuleKey, RuleSet, Scope, Stack, WrittenRule};
use crate::algorithm::Algorithm;
use crate::model::text::{did_you_mean, listed, printable, quoted, shortened};
use crate::model::{Place, Quota, Rate, Result, bad_input};
use crate::option_name::OptionName;
use crate::trace::extras::{Leaning, Legend, Wants};
use crate::trace::field::Sum;

#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    /// What reports call the policy. A limit that was written alone has no title.
    title: Option<String>,
    rules: Arc<Vec<WrittenRule>>,
    /// No rule applies to a request for which any of these holds.
    exempt: Arc<Vec<Condition>>,
    /// The conditions of `where` and `exempt` that only a response can answer.
    on_the_response: Arc<Vec<Condition>>,
    /// With this, the routes say which rules apply, and the rules have no conditions.
    routing: Option<Routing>,
    /// The rule that `tune` and `sweep` move. It is the first unless the user names another.
    lead: usize,
    /// The files that it was read from, with all that they include.
    files: Arc<Vec<PathBuf>>,
}

/// No limiter can choose whom to refuse by the response. So a condition on the response decides
/// only whether a request counts. Returns those conditions as they were written.
fn move_to_count_if(rules: &mut [WrittenRule], exempt: &mut Vec<Condition>) -> Vec<Condition> {
    let take_from = |conditions: &mut Vec<Condition>| {
        Vec::from_iter(conditions.extract_if(.., |condition| condition.filter.is_on_the_response()))
    };
    let exemptions = take_from(exempt);
    let mut moved = exemptions.clone();
    for rule in rules {
        let own = take_from(&mut rule.conditions);
        moved.extend(own.clone());
        // A request in flight has no response yet, so every one takes a place.
        if !rule.is_concurrent() {
            let opposite = |exemption: &Condition| {
                Condition::new(exemption.filter.opposite(), exemption.place.clone())
            };
            rule.count_if
                .extend(own.into_iter().chain(exemptions.iter().map(opposite)));
        }
    }
    moved
}

impl Policy {
    pub const MOST_RULES: usize = 2000;

    /// There must be at least one rule.
    pub fn new(title: String, mut rules: Vec<WrittenRule>, mut exempt: Vec<Condition>) -> Self {
        Self {
            on_the_response: Arc::new(move_to_count_if(&mut rules, &mut exempt)),
            title: Some(title),
            rules: Arc::new(rules),
            exempt: Arc::new(exempt),
            routing: None,
            lead: 0,
            files: Arc::default(),
        }
    }

    pub fn routed(title: String, rules: Vec<WrittenRule>, routing: Routing) -> Self {
        Self {
            routing: Some(routing),
            ..Self::new(title, rules, Vec::new())
        }
    }

    pub fn read_from(self, files: Vec<PathBuf>) -> Self {
        Self {
            files: Arc::new(files),
            ..self
        }
    }

    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    pub fn routing(&self) -> Option<&Routing> {
        self.routing.as_ref()
    }

    /// The same policy under a leaning, or `None` if that changes no request of this trace.
    pub fn leaning(&self, leaning: Leaning, legend: &Legend) -> Option<Self> {
        let routing = self.routing.clone()?;
        let router = legend.wants().router(&routing.router)?;
        legend.has_departures(router, leaning).then(|| Self {
            routing: Some(Routing { leaning, ..routing }),
            ..self.clone()
        })
    }

    /// Whether one client's requests may get another's refused.
    pub fn mixes_clients(&self) -> bool {
        self.rules.iter().any(|rule| rule.key != RuleKey::Client)
    }

    pub fn of_limit(quota: Quota, scope: Scope) -> Self {
        let rule = WrittenRule {
            key: scope.into(),
            ..WrittenRule::new(quota.rate().to_string(), quota)
        };
        Self {
            title: None,
            ..Self::new(String::new(), vec![rule], Vec::new())
        }
    }

    /// Makes a rule of each limit in the stack.
    pub fn stacked(Stack(limits): &Stack) -> Result<Self> {
        let rule = |(name, rate): &(String, Rate)| {
            Ok(WrittenRule::new(
                name.clone(),
                Quota::per(rate.amount, rate.per)?,
            ))
        };
        let rules = limits.iter().map(rule).collect::<Result<_>>()?;
        let names: Vec<&str> = limits.iter().map(|(name, _)| name.as_str()).collect();
        Ok(Self {
            title: (names.len() > 1).then(|| names.join("+")),
            ..Self::new(String::new(), rules, Vec::new())
        })
    }

    /// Whether it was written as a limit alone, such as `100/60s`. This bears only on names, and on
    /// how flags are laid over it.
    pub fn is_unnamed(&self) -> bool {
        self.title.is_none()
    }

    /// A rule's name for use in a sentence. A limit that was written alone has none.
    pub fn given_name(&self, rule: usize) -> Option<&str> {
        self.title.as_ref().map(|_| self.rules[rule].name.as_str())
    }

    pub fn name_of_lead(&self) -> Option<&str> {
        self.given_name(self.lead)
    }

    /// Whether it is one limit on a rate, for every request of each client or of all together. Such
    /// a policy has a plain table and a short export, however it was written.
    pub fn is_plain(&self) -> bool {
        matches!(&self.rules[..], [only] if only.is_plain())
            && self.exempt.is_empty()
            && self.routing.is_none()
    }

    /// The policy's title, or else its one limit.
    pub fn label(&self) -> String {
        self.title.clone().unwrap_or_else(|| {
            let rule = self.lead();
            printable(
                [vec![rule.quota.to_string()], rule.way_of_settling()]
                    .concat()
                    .join(", "),
            )
        })
    }

    pub fn retitle(&mut self, title: String) {
        self.title = Some(title);
    }

    pub fn rules(&self) -> &[WrittenRule] {
        &self.rules
    }

    pub fn rules_mut(&mut self) -> &mut [WrittenRule] {
        Arc::<Vec<_>>::make_mut(&mut self.rules)
    }

    pub fn exempt(&self) -> &[Condition] {
        &self.exempt
    }

    pub fn conditions_on_the_response(&self) -> &[Condition] {
        &self.on_the_response
    }

    /// The first rule that settles.
    pub fn settled_rule(&self) -> Option<&WrittenRule> {
        self.rules.iter().find(|rule| rule.settles())
    }

    /// What the figures for a class of traffic call a request's cost, if not the trace's own: the
    /// first sum that a rule settles.
    pub fn settled_sum(&self) -> Option<&Sum> {
        self.rules.iter().find_map(|rule| match &rule.cost {
            RuleCost::Sum(sum, _) if rule.settles() => Some(sum),
            _ => None,
        })
    }

    pub fn lead(&self) -> &WrittenRule {
        &self.rules[self.lead]
    }

    pub fn lead_index(&self) -> usize {
        self.lead
    }

    /// Finds a rule by its name.
    pub fn position(&self, name: &str) -> Result<usize> {
        self.rules
            .iter()
            .position(|rule| rule.name == name)
            .ok_or_else(|| {
                let nearest = did_you_mean(name, self.rules.iter().map(|rule| &rule.name));
                bad_input!(
                    "no rule is named {}{nearest}: the policy has {}",
                    quoted(name),
                    self.names()
                )
            })
    }

    fn names(&self) -> String {
        shortened(
            &listed(self.rules.iter().map(|rule| quoted(&rule.name))),
            300,
        )
    }

    /// Chooses the rule that is to move. It must be named unless there is only one.
    pub fn choose_lead(&mut self, name: Option<&str>) -> Result<()> {
        self.lead = match name {
            Some(name) => self
                .position(name)
                .map_err(|error| error.at_option(OptionName::Rule))?,
            None if self.rules.len() == 1 => 0,
            None => {
                return Err(bad_input!([
                    "one rule moves while the others stay, so name it with ",
                    OptionName::Rule,
                    ". The policy has ",
                    self.names()
                ]));
            }
        };
        Ok(())
    }

    /// Changes the lead rule's limit, and leaves the others as they are.
    pub fn set_limit(&mut self, rate: Rate, fixed_burst: Option<u64>) -> Result<()> {
        let is_named_for_its_rate = self.is_unnamed() && self.lead().quota.rate() != rate;
        let lead = self.lead;
        let rule = &mut self.rules_mut()[lead];
        if is_named_for_its_rate {
            rule.name = rate.to_string();
        }
        rule.set_limit(rate, fixed_burst)
    }

    /// Changes how much a rule allows, and leaves its window and any burst that was set.
    pub fn move_limit(&mut self, rule: usize, amount: u64) -> Result<()> {
        let lead = std::mem::replace(&mut self.lead, rule);
        let per = self.lead().quota.window;
        let moved = self.set_limit(Rate { amount, per }, self.lead().fixed_burst);
        self.lead = lead;
        moved
    }

    pub fn set_burst(&mut self, burst: u64) -> Result<()> {
        if !self.is_unnamed() {
            return Err(bad_input!(
                "a burst belongs to one limit, and {} is not just one: write each rule's `burst` \
                 in a [[rule]] table, as `ratesim init --policy` shows",
                self.label()
            ));
        }
        self.set_limit(self.lead().quota.rate(), Some(burst))
    }

    /// Makes a limit that was written alone settle. What is not given stays as it is.
    pub fn set_settling(
        &mut self,
        reserve: Option<RuleCost>,
        count_if: Vec<Condition>,
    ) -> Result<()> {
        if reserve.is_none() && count_if.is_empty() {
            return Ok(());
        }
        if !self.is_unnamed() {
            return Err(bad_input!(
                "a way of settling belongs to one limit, and {} is not just one: write `reserve` \
                 or `count_if` in a [[rule]] table, as `ratesim init --policy` shows",
                self.label()
            ));
        }
        let rule = &mut self.rules_mut()[0];
        rule.reserve = reserve.or(rule.reserve.take());
        if !count_if.is_empty() {
            rule.count_if = count_if;
        }
        Ok(())
    }

    pub fn set_sub_windows(&mut self, parts: u64) -> Result<()> {
        for rule in self.rules_mut() {
            rule.quota = rule.quota.with_sub_windows(parts)?;
        }
        Ok(())
    }

    pub fn set_scope(&mut self, scope: Scope) {
        self.rules_mut()
            .iter_mut()
            .for_each(|rule| rule.key = scope.into());
    }

    /// The first rule that limits requests in flight, and that a request can meet.
    pub fn concurrent_rule(&self) -> Option<&WrittenRule> {
        let is_in_use = |id| {
            let routing = self.routing.as_ref();
            routing.is_none_or(|routing| routing.uses_of(id).next().is_some())
        };
        let mut rules = self.rules.iter().zip(0..);
        let found = rules.find(|&(rule, id)| rule.is_concurrent() && is_in_use(id));
        found.map(|(rule, _)| rule)
    }

    pub fn is_all_pinned(&self) -> bool {
        self.rules.iter().all(|rule| rule.algorithm.is_some())
    }

    /// Settles the algorithm of each rule that is not pinned.
    pub fn following(&self, algorithm: Algorithm) -> RuleSet {
        let contender = if self.is_all_pinned() {
            Contender::AsWritten
        } else {
            algorithm.into()
        };
        RuleSet::new(self.clone(), contender, algorithm)
    }

    /// Adds what the selector will need to know of each request.
    pub fn add_to(&self, wants: &mut Wants) -> Result<()> {
        if let Some(routing) = &self.routing {
            let place = Place {
                name: self.label(),
                line: String::new(),
            };
            wants.add_router(&routing.router, &place)?;
        }
        let conditions = self
            .rules
            .iter()
            .flat_map(|rule| rule.conditions.iter().chain(&rule.count_if));
        for Condition { filter, place, .. } in self.exempt.iter().chain(conditions) {
            wants.add_test(filter, place)?;
        }
        for rule in self.rules() {
            if let RuleKey::Made(recipe, place) = &rule.key {
                wants.add_key(recipe, place)?;
            }
            for cost in rule.reserve.iter().chain([&rule.cost]) {
                if let RuleCost::Sum(sum, place) = cost {
                    wants.add_cost(sum, place)?;
                }
            }
        }
        let place_of = |rule: &WrittenRule| Place {
            name: format!("the rule {}", quoted(&rule.name)),
            line: String::new(),
        };
        if let Some(rule) = self.concurrent_rule() {
            // nginx's usual log has no durations, and its rates can be predicted without them.
            wants.add_duration(&place_of(rule), self.routing.is_some());
        }
        if let Some(rule) = self.settled_rule() {
            wants.add_duration(&place_of(rule), true);
            wants.has_late_charges = true;
        }
        let costs = Vec::from_iter(self.rules.iter().map(|rule| CostColumns::of(rule, wants)));
        let matcher = Matcher::new(self, wants);
        wants.cost_tests.push(Arc::new(move |marks, number| {
            let column = CostColumn::Other(number);
            matcher.applying(marks).map(usize::from).any(|rule| {
                costs[rule].reserve == column
                    || costs[rule].cost == column && matcher.rules[rule].counts(marks)
            })
        }));
        Ok(())
    }
}
