//! Tries all of a policy's tests on one field.

use foldhash::HashMap;

use super::Mark;
use super::memo::Memo;
use crate::trace::field::Test;

/// With more tests than this to try in turn, a field's results are remembered by value.
const MOST_TESTS_TRIED_AFRESH: usize = 4;
const MOST_BEGINNINGS_TRIED: usize = 16;
const BYTES_FOR_VALUES: usize = 2 << 20;

/// All the tests on one field.
#[derive(Clone, Default)]
pub(super) struct FieldTests {
    /// The tests that name whole values are answered together, however many there are.
    by_value: HashMap<Box<[u8]>, Vec<Mark>>,
    /// The expressions that ask only how a value begins, which is quicker to see without them.
    by_beginning: Vec<(Mark, Box<[u8]>)>,
    others: Vec<(Mark, Test)>,
    pub if_absent: Vec<Mark>,
    /// If the field is slow to test, the marks that some of its values gave.
    remembered: Memo<Vec<Mark>, BYTES_FOR_VALUES>,
}

impl FieldTests {
    pub fn add(&mut self, mark: Mark, test: &Test) {
        if test.holds_if_absent() {
            self.if_absent.push(mark);
        }
        if let Some(beginning) = test.only_beginning()
            && self.by_beginning.len() < MOST_BEGINNINGS_TRIED
        {
            return self.by_beginning.push((mark, beginning.as_bytes().into()));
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
    pub fn mark(&mut self, value: &[u8], marks: &mut Vec<Mark>) {
        let remembered = &mut self.remembered;
        marks.extend(self.by_value.get(value).into_iter().flatten());
        for (mark, beginning) in &self.by_beginning {
            if value.starts_with(beginning) {
                marks.push(*mark);
            }
        }
        let holding = self
            .others
            .iter()
            .filter(|(_, test)| test.holds_for(value))
            .map(|&(mark, _)| mark);
        if self.others.len() <= MOST_TESTS_TRIED_AFRESH {
            marks.extend(holding);
        } else if let Some(known) = remembered.recall(value) {
            marks.extend(known);
        } else {
            let holding = Vec::from_iter(holding);
            marks.extend(&holding);
            let bytes = size_of_val(&holding[..]);
            remembered.remember(value, holding, bytes);
        }
    }
}
