//! Seeded randomness. Each purpose has its own stream, so that changing how costs are drawn leaves
//! the arrivals as they were.

use rand::SeedableRng;

use super::{Result, failed};

/// The generator is named explicitly because `StdRng`'s output changes between versions of `rand`.
pub type Random = rand::rngs::Xoshiro256PlusPlus;

pub const DEFAULT_SEED: u64 = 1;

pub fn stream(seed: u64, purpose: &str, index: u64) -> Random {
    Random::seed_from_u64(scramble(
        seed,
        stable_hash(purpose.as_bytes()).wrapping_add(index),
    ))
}

/// Hashes the same way on every machine and in every version. Use it wherever a hash affects a
/// result.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(bytes.len() as u64, |hash, &byte| {
        scramble(hash, byte.into())
    })
}

/// Returns the `index`th value of the SplitMix64 sequence that starts at `seed`.
pub fn scramble(seed: u64, index: u64) -> u64 {
    let mut mixed = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    mixed ^ (mixed >> 31)
}

/// Draws a number from the system's random source, for secrets and key prefixes. It is not
/// seeded, so no result may depend on it.
pub fn random_token() -> Result<u64> {
    getrandom::u64().map_err(|cause| failed!("cannot get random bytes from the system: {cause}"))
}

/// Makes a password of 128 bits, in hexadecimal.
pub fn random_secret() -> Result<String> {
    Ok(format!("{:016x}{:016x}", random_token()?, random_token()?))
}
