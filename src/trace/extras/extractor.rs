//! Takes what is wanted from one request's fields.

use std::borrow::Cow;
use std::cell::{RefCell, RefMut};
use std::sync::Arc;

use thread_local::ThreadLocal;

use super::field_tests::FieldTests;
use super::pending::Draft;
use super::routing::Routing;
use super::{Fields, KeyRecipe, Mark, PendingExtras, WantedRouter, Wants};
use crate::model::text::quoted;
use crate::model::{Message, message};
use crate::trace::MAX_KEY_BYTES;
use crate::trace::field::route::write_route;
use crate::trace::field::{parse_address, write_key_part, write_network};

pub struct Extractor {
    pub wants: Arc<Wants>,
    /// Each field that is tested, with its tests.
    tests: Vec<(usize, FieldTests)>,
    workspaces: ThreadLocal<RefCell<Workspace>>,
}

/// What one thread works with. Threads that share a regular expression would wait for each other.
struct Workspace {
    tests: Vec<(usize, FieldTests)>,
    routing: Routing,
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
        let replacing = self.replacing_router()?;
        let routing = &mut self.workspace().routing;
        Some(routing.trusted_address(&self.wants.routers, replacing, fields, logged))
    }

    #[inline]
    fn workspace(&self) -> RefMut<'_, Workspace> {
        let new = || {
            RefCell::new(Workspace {
                tests: self.tests.clone(),
                routing: Routing::default(),
            })
        };
        self.workspaces.get_or(new).borrow_mut()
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
        let Workspace { tests, routing } = &mut *self.workspace();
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
            routing.add_to(draft, &wants.routers, fields, client);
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
