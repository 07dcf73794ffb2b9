//! Makes the guesses of one walk, and says which other guesses there are to try.

use crate::gateway::nginx::config::Open;
use crate::trace::extras::Guess;

/// A walk makes the choices that it is given, and after those always the likeliest, which is 0.
#[derive(Default)]
pub struct Guesser {
    given: Vec<usize>,
    /// Each choice that has been made, and how many there were to choose from.
    choices: Vec<(usize, usize)>,
    pub guesses: Vec<Guess>,
}

impl Guesser {
    pub fn making(given: Vec<usize>) -> Self {
        Self {
            given,
            ..Self::default()
        }
    }

    /// Chooses one of `count` answers. `answer` gives each one's hash and doubt. A question that
    /// has been asked before gets the same answer.
    pub fn choose(
        &mut self,
        question: u64,
        count: usize,
        answer: impl Fn(usize) -> (u64, usize),
    ) -> usize {
        if count == 1 {
            return 0;
        }
        let earlier = self.guesses.iter().find(|guess| guess.question == question);
        let same = earlier
            .and_then(|earlier| (0..count).find(|&choice| answer(choice).0 == earlier.answer));
        if let Some(choice) = same {
            return choice;
        }
        let choice = self.given.get(self.choices.len()).copied().unwrap_or(0);
        let (answer, doubt) = answer(choice);
        self.choices.push((choice, count));
        self.guesses.push(Guess {
            question,
            answer,
            doubt,
        });
        choice
    }

    /// Chooses one of the point's `count` answers, unless the user has.
    pub fn settle(&mut self, open: &Open, count: usize) -> usize {
        let numbered = |choice| (choice as u64, open.doubt);
        open.settled
            .unwrap_or_else(|| self.choose(open.question, count, numbered))
    }

    pub fn is_so(&mut self, question: u64, doubt: usize, likeliest: bool) -> bool {
        let answers = [likeliest, !likeliest];
        answers[self.choose(question, 2, |choice| (answers[choice].into(), doubt))]
    }

    /// The choices that were made. Ways sort by these from the likeliest on.
    pub fn choices(&self) -> Vec<usize> {
        self.choices.iter().map(|&(choice, _)| choice).collect()
    }

    /// The choices for each walk that parts from this one after those that it was given.
    pub fn others(&self) -> impl Iterator<Item = Vec<usize>> {
        (self.given.len()..self.choices.len()).flat_map(move |index| {
            (1..self.choices[index].1).map(move |other| {
                let before = self.choices[..index].iter().map(|&(choice, _)| choice);
                before.chain([other]).collect()
            })
        })
    }
}
