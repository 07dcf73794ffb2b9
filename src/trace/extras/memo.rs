//! Remembers what was worked out from some text, since most requests are much like an earlier one.

use crate::trace::{KeyTable, MAX_KEY_BYTES};

/// How many of the latest answers a new one is compared with.
const ANSWERS_COMPARED: usize = 16;

/// It starts afresh when it holds about `MOST_BYTES`.
#[derive(Clone, Default)]
pub(super) struct Memo<Answer, const MOST_BYTES: usize> {
    questions: KeyTable,
    /// For each question, the place of its answer. Many questions differ, but few answers do.
    places: Vec<u32>,
    answers: Vec<Answer>,
    bytes: usize,
}

impl<Answer: PartialEq, const MOST_BYTES: usize> Memo<Answer, MOST_BYTES> {
    #[inline]
    pub fn recall(&self, question: &[u8]) -> Option<&Answer> {
        let place = self.places[self.questions.find(question)? as usize];
        Some(&self.answers[place as usize])
    }

    /// The question must be a new one. `answer_bytes` is what the answer holds on the heap.
    pub fn remember(&mut self, question: &[u8], answer: Answer, answer_bytes: usize) {
        if question.len() > MAX_KEY_BYTES {
            return;
        }
        if self.bytes > MOST_BYTES {
            self.questions.clear();
            self.places.clear();
            self.answers.clear();
            self.bytes = 0;
        }
        let mut latest = (0..self.answers.len()).rev().take(ANSWERS_COMPARED);
        let known = latest.find(|&place| self.answers[place] == answer);
        self.places.push(known.unwrap_or(self.answers.len()) as u32);
        self.questions.intern(question);
        self.bytes += question.len() + 40;
        if known.is_none() {
            self.bytes += answer_bytes + 2 * size_of::<Answer>();
            self.answers.push(answer);
        }
    }
}
