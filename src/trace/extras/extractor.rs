//! Takes what is wanted from one request's fields.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;
use thread_local::ThreadLocal;

use super::memo::Memo;
use super::pending::Draft;
use super::routed::{add_routed, with_logged};
use super::{KeyRecipe, Logged, Mark, PendingExtras, WantedRouter, Wants};
use crate::model::parse::scaled_decimal;
use crate::model::text::quoted;
use crate::model::time::{MAX_DURATION, SECOND};
use crate::model::{MAX_AMOUNT, Message, Micros, message};
use crate::trace::MAX_KEY_BYTES;
use crate::trace::field::route::write_route;
use crate::trace::field::{Test, parse_address, write_key_part, write_network};

/// With more tests than this to try in turn, a field's results are remembered by value.
const MOST_TESTS_TRIED_AFRESH: usize = 4;
const MOST_VALUES_REMEMBERED: usize = 20_000;

type MarksByValue = HashMap<Box<[u8]>, Vec<Mark>>;

/// One request's fields, by their place in [`Wants::fields`].
pub trait Fields {
    /// A field that the request does not have is empty.
    fn text(&self, field: usize) -> &[u8];

    /// The value that a condition tests and a key holds. An address or a path is given in its
    /// standard spelling, and any other text as it is.
    fn value(&self, field: usize, wants: &Wants) -> Cow<'_, [u8]> {
        wants.fields[field].part.of(self.text(field))
    }

    /// Whether the value is how the trace says that a request lacks the field.
    fn means_absent(&self, _field: usize, _value: &[u8]) -> bool {
        false
    }

    /// The field as a gateway saw it, or `None` if the whole trace has no such field.
    fn given(&self, field: usize) -> Option<Cow<'_, [u8]>> {
        Some(self.text(field).into())
    }

    /// Reads how long the request takes, in seconds. The duration is 0 if the trace has none.
    fn duration(&self, field: usize) -> Result<Micros, Message> {
        let Some(text) = self.given(field) else {
            return Ok(Micros::ZERO);
        };
        let micros = str::from_utf8(&text)
            .ok()
            .and_then(|text| scaled_decimal(text, SECOND.0));
        micros
            .map(Micros)
            .filter(|&duration| duration <= MAX_DURATION)
            .ok_or_else(|| {
                message![
                    quoted(&text),
                    " is not a duration. Write seconds, from 0 to 10^6"
                ]
            })
    }

    /// Reads a field that is a term of a cost.
    fn amount(&self, field: usize, wants: &Wants) -> Result<u64, Message> {
        let text = self.text(field);
        let amount = str::from_utf8(text)
            .ok()
            .and_then(|text| text.parse::<u64>().ok());
        amount
            .filter(|&amount| amount <= MAX_AMOUNT)
            .ok_or_else(|| {
                message![
                    quoted(text),
                    " in the field ",
                    quoted(&wants.fields[field].name),
                    " is not a cost. Write a whole number from 0 to 10^12"
                ]
            })
    }
}

impl<Text: AsRef<[u8]>> Fields for [Text] {
    fn text(&self, field: usize) -> &[u8] {
        self[field].as_ref()
    }
}

/// Fields of which the trace may lack some.
pub struct SomeFields<'a, Text>(pub &'a [Option<Text>]);

impl<Text: AsRef<[u8]>> Fields for SomeFields<'_, Text> {
    fn text(&self, field: usize) -> &[u8] {
        self.0[field].as_ref().map(Text::as_ref).unwrap_or_default()
    }

    fn given(&self, field: usize) -> Option<Cow<'_, [u8]>> {
        self.0[field].as_ref().map(|text| text.as_ref().into())
    }
}

/// All the tests on one field.
#[derive(Clone, Default)]
struct FieldTests {
    /// The tests that name whole values are answered together, however many there are.
    by_value: MarksByValue,
    others: Vec<(Mark, Test)>,
    if_absent: Vec<Mark>,
    /// If the field is slow to test, the marks that some of its values gave.
    remembered: MarksByValue,
}

impl FieldTests {
    fn add(&mut self, mark: Mark, test: &Test) {
        if test.holds_if_absent() {
            self.if_absent.push(mark);
        }
        let values = match test {
            Test::Equals(value) => std::slice::from_ref(value),
            Test::In(set) if !set.has_addresses() => &set.items[..],
            _ => return self.others.push((mark, test.clone())),
        };
        for value in values {
            let marks = self.by_value.entry(value.as_bytes().into()).or_default();
            marks.push(mark);
            marks.dedup();
        }
    }

    #[inline]
    fn mark(&mut self, value: &[u8], marks: &mut Vec<Mark>) {
        let remembered = &mut self.remembered;
        marks.extend(self.by_value.get(value).into_iter().flatten());
        let holding = self
            .others
            .iter()
            .filter(|(_, test)| test.holds_for(value))
            .map(|&(mark, _)| mark);
        if self.others.len() <= MOST_TESTS_TRIED_AFRESH {
            marks.extend(holding);
        } else if let Some(known) = remembered.get(value) {
            marks.extend(known);
        } else {
            if remembered.len() == MOST_VALUES_REMEMBERED {
                remembered.clear();
            }
            marks.extend(&**remembered.entry(value.into()).or_insert(holding.collect()));
        }
    }
}

pub struct Extractor {
    pub wants: Arc<Wants>,
    /// Each field that is tested, with its tests.
    tests: Vec<(usize, FieldTests)>,
    workspaces: ThreadLocal<RefCell<Workspace>>,
}

/// What one thread works with. Threads that share a regular expression would wait for each other.
struct Workspace {
    tests: Vec<(usize, FieldTests)>,
    memo: Memo,
}

impl Extractor {
    pub fn new(wants: Arc<Wants>) -> Self {
        let mut tests = std::collections::BTreeMap::<usize, FieldTests>::new();
        for (mark, (field, test)) in (0..).map(Mark).zip(&wants.tests) {
            tests.entry(*field).or_default().add(mark, test);
        }
        Self {
            tests: tests.into_iter().collect(),
            workspaces: ThreadLocal::new(),
            wants,
        }
    }

    /// The last router that takes a client's address from a proxy's header.
    pub fn replacing_router(&self) -> Option<&WantedRouter> {
        let mut routers = self.wants.routers.iter();
        routers.rfind(|wanted| wanted.router.replaces_addresses())
    }

    /// The client's address according to that router.
    pub fn trusted_address(&self, fields: &impl Fields, logged: &[u8]) -> Option<Vec<u8>> {
        let wanted = self.replacing_router()?;
        let address = |request: &Logged| wanted.router.trusted_address(request);
        Some(with_logged(wanted, fields, logged, true, address))
    }

    /// Adds a request's extras to the batch. After an error, the batch is as it was.
    #[inline]
    pub fn extract(
        &self,
        fields: &(impl Fields + ?Sized),
        client: &[u8],
        batch: &mut PendingExtras,
    ) -> Result<(), Message> {
        self.draft(fields, client, batch)?;
        batch.keep_draft();
        Ok(())
    }

    /// Works out a request's extras, using the batch only as a place to work in.
    #[inline]
    pub fn draft<'b>(
        &self,
        fields: &(impl Fields + ?Sized),
        client: &[u8],
        batch: &'b mut PendingExtras,
    ) -> Result<&'b Draft, Message> {
        let wants = &*self.wants;
        let draft = &mut batch.draft;
        draft.marks.clear();
        let workspace = self.workspaces.get_or(|| {
            RefCell::new(Workspace {
                tests: self.tests.clone(),
                memo: Memo::default(),
            })
        });
        let Workspace { tests, memo } = &mut *workspace.borrow_mut();
        let value_of = |field: usize| match wants.fields[field].as_received {
            Some(as_received) => as_received(&fields.value(field, wants)).into(),
            None => fields.value(field, wants),
        };
        for (field, tests) in tests {
            let value = value_of(*field);
            let is_not_sent = value.is_empty() && wants.fields[*field].as_received.is_some();
            if is_not_sent || fields.means_absent(*field, &value) {
                draft.marks.extend(&tests.if_absent);
            } else {
                tests.mark(&value, &mut draft.marks);
            }
        }

        draft.keys.resize_with(wants.keys.len(), Vec::new);
        for (number, (wanted, key)) in wants.keys.iter().zip(&mut draft.keys).enumerate() {
            key.clear();
            let Some((recipe, parts)) = wanted else {
                continue;
            };
            let parts = parts.iter().map(|&field| value_of(field));
            if recipe.fields.is_empty() {
                write_key(recipe, [client.into()].into_iter(), key)?;
            } else if wants.routes != Some(number) && parts.clone().all(|part| is_absent(&part)) {
                draft.marks.push(Mark::lacking_key(number));
            } else if wants.routes == Some(number) {
                parts.for_each(|path| write_route(&path, key));
                draft
                    .marks
                    .extend(key.is_empty().then(|| Mark::lacking_key(number)));
            } else {
                write_key(recipe, parts, key)?;
            }
            if key == client {
                key.clear();
            }
        }
        if !wants.routers.is_empty() {
            add_routed(&wants.routers, memo, fields, client, draft);
        }
        draft.marks.sort_unstable();
        draft.marks.dedup();

        draft.costs.clear();
        for (number, (sum, terms)) in wants.costs.iter().enumerate() {
            if sum.terms.is_empty() {
                draft.costs.push(fields.duration(terms[0])?.0);
                continue;
            }
            let is_needed = || {
                wants
                    .cost_tests
                    .iter()
                    .any(|needs| needs(&draft.marks, number))
            };
            draft
                .costs
                .push(match sum.total(|term| fields.amount(terms[term], wants)) {
                    Err(problem) if is_needed() => return Err(problem),
                    sum => sum.unwrap_or(0),
                });
        }
        Ok(draft)
    }
}

/// Logs write `-` for a field that has no value.
fn is_absent(value: &[u8]) -> bool {
    matches!(value, b"" | b"-")
}

/// Writes a key as the reader writes a client's, so that the two can be seen to be the same.
fn write_key<'a>(
    recipe: &KeyRecipe,
    parts: impl ExactSizeIterator<Item = Cow<'a, [u8]>>,
    key: &mut Vec<u8>,
) -> Result<(), Message> {
    let is_alone = parts.len() == 1;
    let mut lacks_an_address = recipe.prefix.is_some();
    for (index, part) in parts.enumerate() {
        let part = &*part;
        if index > 0 {
            key.push(b'|');
        }
        let network = recipe
            .prefix
            .and_then(|prefix| Some((parse_address(part)?, prefix)));
        lacks_an_address &= network.is_none() && !is_absent(part);
        match network {
            Some((address, prefix)) => write_network(address, prefix, key),
            None if is_alone => key.extend(part),
            None => write_key_part(part, key),
        }
    }
    if lacks_an_address {
        return Err(message![
            quoted(key),
            " is not an IP address, which a rule's `prefix` needs. Check the rule's `key`"
        ]);
    }
    if key.len() > MAX_KEY_BYTES {
        return Err(message![
            quoted(key),
            " is longer than the 16 KiB that a key may be. Check the rule's `key`"
        ]);
    }
    Ok(())
}
