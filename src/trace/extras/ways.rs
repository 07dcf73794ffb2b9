//! The ways that a request may have gone through a gateway, and the choice among them.

/// Which way a request is taken to have gone, where the trace leaves that open.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Leaning {
    #[default]
    Likeliest,
    Lenient,
    Strict,
    /// These two choose the way on which the last of two policies is the most, and the least,
    /// strict beside the first.
    Harsher,
    Milder,
}

impl Leaning {
    pub const ALL: [Self; 5] = [
        Self::Likeliest,
        Self::Lenient,
        Self::Strict,
        Self::Harsher,
        Self::Milder,
    ];
}

#[derive(Default)]
pub struct Way {
    /// The route is `None` if the request is answered before it meets a limit.
    pub route: Option<usize>,
    /// The keys that the route needs and that are not empty, each with its number.
    pub keys: Vec<(usize, Vec<u8>)>,
    /// A way that is more likely to refuse has a higher strictness.
    pub strictness: f64,
    /// What was guessed on this way, in order.
    pub guesses: Vec<Guess>,
    /// Whether a like request of another client might have gone otherwise.
    pub is_personal: bool,
}

/// An answer to something that the trace leaves open. The question and the answer are hashes, which
/// are the same in every configuration that asks the same thing.
#[derive(Clone, Copy)]
pub struct Guess {
    pub question: u64,
    pub answer: u64,
    /// The index of the router's doubt that this is a guess about.
    pub doubt: usize,
}

impl Way {
    pub(super) fn has_the_effect_of(&self, other: &Self) -> bool {
        self.route == other.route && self.keys == other.keys
    }

    /// Whether one request could take this way in one configuration, and that in another.
    fn can_go_with(&self, other: &Self) -> bool {
        self.guesses.iter().all(|ours| {
            let mut theirs = other.guesses.iter();
            theirs.all(|theirs| theirs.question != ours.question || theirs.answer == ours.answer)
        })
    }

    /// How many guesses the two ways share before they part.
    fn shared_guesses(&self, other: &Self) -> usize {
        let both = self.guesses.iter().zip(&other.guesses);
        both.take_while(|(ours, theirs)| ours.answer == theirs.answer)
            .count()
    }
}

/// The ways that can go with `other`, or all of them if none can.
fn going_with<'w>(ways: &'w [Way], other: &Way) -> Vec<&'w Way> {
    let fitting: Vec<&Way> = ways.iter().filter(|way| way.can_go_with(other)).collect();
    if fitting.is_empty() {
        ways.iter().collect()
    } else {
        fitting
    }
}

/// The first of the choices with the highest score.
fn best<T>(choices: impl IntoIterator<Item = T>, score: impl Fn(&T) -> f64) -> T {
    let better = |best: T, next: T| {
        if score(&next) > score(&best) {
            next
        } else {
            best
        }
    };
    choices
        .into_iter()
        .reduce(better)
        .expect("a request has a way")
}

/// Chooses one way through each configuration. The choices fit together, so that a comparison does
/// not have a file exist for one configuration and not for the other. The last one leads.
pub(super) fn choose(all: &[Vec<Way>], leaning: Leaning) -> Vec<&Way> {
    let (last, earlier) = all.split_last().expect("there is a router");
    // How much the strictness of the last configuration counts, and that of an earlier one.
    let (of_the_last, of_an_earlier) = match leaning {
        Leaning::Likeliest => (0.0, 0.0),
        Leaning::Lenient => (-1.0, -1.0),
        Leaning::Strict => (1.0, 1.0),
        Leaning::Harsher => (1.0, -1.0),
        Leaning::Milder => (-1.0, 1.0),
    };
    let beside = |ways, lead| best(going_with(ways, lead), |way| of_an_earlier * way.strictness);
    let lead = best(last, |&way| {
        let first = earlier
            .first()
            .map_or(0.0, |ways| beside(ways, way).strictness);
        of_the_last * way.strictness + of_an_earlier * first
    });
    let others = earlier.iter().map(|ways| beside(ways, lead));
    others.chain([lead]).collect()
}

/// The doubts behind those of the likeliest way's guesses that make a difference.
pub(super) fn doubts_that_matter(ways: &[Way], likeliest: &Way) -> Vec<usize> {
    let matters = |index: usize| {
        let agreeing = || {
            ways.iter()
                .filter(|way| way.shared_guesses(likeliest) > index)
        };
        let parting = || {
            ways.iter()
                .filter(|way| way.shared_guesses(likeliest) == index)
        };
        let is_new = |way: &Way| agreeing().all(|other| !other.has_the_effect_of(way));
        parting()
            .next()
            .is_some_and(|next| !next.has_the_effect_of(likeliest))
            || parting().any(is_new)
    };
    let guesses = likeliest.guesses.iter().enumerate();
    guesses
        .filter(|&(index, _)| matters(index))
        .map(|(_, guess)| guess.doubt)
        .collect()
}
