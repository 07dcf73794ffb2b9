//! Chooses the key of each synthetic request.

use rand::RngExt;
use rand_distr::{Distribution, Zipf};
use serde::Deserialize;

use crate::model::random::Random;
use crate::model::{Result, bad_input};

const MAX_KEYS: u64 = 1_000_000_000;
const MAX_NAME_BYTES: usize = 1000;

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Keys {
    One {
        #[serde(default = "default_name")]
        name: String,
    },
    Uniform {
        count: u64,
        #[serde(default = "default_name")]
        name: String,
    },
    /// The key of rank r is drawn in proportion to 1 / r^exponent.
    Zipf {
        count: u64,
        exponent: Option<f64>,
        #[serde(default = "default_name")]
        name: String,
    },
    /// The keys take turns, in order.
    Cycle {
        count: u64,
        #[serde(default = "default_name")]
        name: String,
    },
}

fn default_name() -> String {
    "client".into()
}

impl Default for Keys {
    fn default() -> Self {
        Self::One {
            name: default_name(),
        }
    }
}

impl Keys {
    pub fn count_mut(&mut self) -> Option<&mut u64> {
        match self {
            Self::One { .. } => None,
            Self::Uniform { count, .. } | Self::Zipf { count, .. } | Self::Cycle { count, .. } => {
                Some(count)
            }
        }
    }

    fn count_and_name(&self) -> (u64, &str) {
        match self {
            Self::One { name } => (1, name),
            Self::Uniform { count, name }
            | Self::Zipf { count, name, .. }
            | Self::Cycle { count, name } => (*count, name),
        }
    }

    pub fn check(&self) -> Result<()> {
        let (count, name) = self.count_and_name();
        if !(1..=MAX_KEYS).contains(&count) {
            return Err(bad_input!(
                "the number of keys must be from 1 to 10^9, not {count}"
            ));
        }
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Err(bad_input!(
                "a key's name must be from 1 to 1,000 bytes long"
            ));
        }
        match self {
            Self::Zipf {
                exponent: Some(exponent),
                ..
            } if !(0.0..=10.0).contains(exponent) => Err(bad_input!(
                "`exponent` must be from 0 to 10, not {exponent}; 1 is usual"
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn drawer(&self, mut random: Random) -> KeyDrawer {
        let (count, name) = self.count_and_name();
        let rank: Option<Box<dyn FnMut() -> u64>> = match *self {
            Self::One { .. } => None,
            Self::Uniform { .. } => Some(Box::new(move || random.random_range(1..=count))),
            Self::Zipf { exponent, .. } => {
                let zipf =
                    Zipf::new(count as f64, exponent.unwrap_or(1.0)).expect("checked on loading");
                Some(Box::new(move || zipf.sample(&mut random) as u64))
            }
            Self::Cycle { .. } => {
                let mut last = 0;
                Some(Box::new(move || {
                    last = last % count + 1;
                    last
                }))
            }
        };
        KeyDrawer {
            name: name.into(),
            stem: name.len(),
            rank,
        }
    }
}

pub(super) struct KeyDrawer {
    name: Vec<u8>,
    stem: usize,
    rank: Option<Box<dyn FnMut() -> u64>>,
}

impl KeyDrawer {
    pub fn next_name(&mut self) -> &[u8] {
        if let Some(rank) = &mut self.rank {
            self.name.truncate(self.stem);
            self.name.push(b'-');
            self.name
                .extend_from_slice(itoa::Buffer::new().format(rank()).as_bytes());
        }
        &self.name
    }
}
