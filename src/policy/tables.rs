//! A value for each rule and key, made when it is first asked for.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{Account, Accounts, Change, Claim, RuleId};
use crate::model::Micros;
use crate::trace::KeyId;

/// An array for each rule is the fastest, but a thousand rules that each meet a few of a million
/// keys would not fit in memory that way.
const MOST_RULES_IN_ARRAYS: usize = 4;

/// Its values lie in one array, so its memory grows smoothly. A plain hash map takes three times as
/// much at the moment when it doubles, which the budget could not foresee.
pub type AccountMap<Key, T> = IndexMap<Key, T, RandomState>;

pub enum Tables<T> {
    Arrays(Vec<Vec<T>>),
    Map(AccountMap<(RuleId, KeyId), T>),
}

impl<T> Tables<T> {
    pub fn for_rules(count: usize) -> Self {
        if count <= MOST_RULES_IN_ARRAYS {
            Self::Arrays((0..count).map(|_| Vec::new()).collect())
        } else {
            Self::Map(AccountMap::default())
        }
    }

    #[inline(always)]
    pub fn entry(&mut self, claim: &Claim, new: impl Fn() -> T) -> &mut T {
        match self {
            Self::Arrays(arrays) => {
                let array = &mut arrays[usize::from(claim.rule)];
                if array.len() <= claim.key as usize {
                    array.resize_with(claim.key as usize + 1, new);
                }
                &mut array[claim.key as usize]
            }
            Self::Map(map) => map.entry((claim.rule, claim.key)).or_insert_with(new),
        }
    }

    /// Returns the value if it has been made and can be found without a search.
    #[inline(always)]
    pub fn in_array(&self, rule: RuleId, key: KeyId) -> Option<&T> {
        match self {
            Self::Arrays(arrays) => arrays[usize::from(rule)].get(key as usize),
            Self::Map(_) => None,
        }
    }

    /// Yields the values, each with its rule and its key.
    pub fn into_entries(self) -> Box<dyn Iterator<Item = (RuleId, KeyId, T)>>
    where
        T: 'static,
    {
        match self {
            Self::Arrays(arrays) => {
                let of_rule = |(rule, array): (RuleId, Vec<T>)| {
                    (0..).zip(array).map(move |(key, value)| (rule, key, value))
                };
                Box::new((0..).zip(arrays).flat_map(of_rule))
            }
            Self::Map(map) => Box::new(
                map.into_iter()
                    .map(|((rule, key), value)| (rule, key, value)),
            ),
        }
    }

    /// Yields the values in no fixed order.
    pub fn values(&self) -> Box<dyn Iterator<Item = &T> + '_> {
        match self {
            Self::Arrays(arrays) => Box::new(arrays.iter().flatten()),
            Self::Map(map) => Box::new(map.values()),
        }
    }
}

impl Accounts for Tables<Account> {
    #[inline]
    fn get(&mut self, claim: &Claim) -> &Account {
        self.entry(claim, || Account::new(claim.terms))
    }

    #[inline]
    fn change(&mut self, claim: &Claim, change: Change, now: Micros) -> Micros {
        self.entry(claim, || Account::new(claim.terms))
            .apply(claim, change, now)
    }
}
