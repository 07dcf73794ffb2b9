//! A file's bytes, decompressed and decoded, and cut into blocks.

pub mod blocks;
pub mod input;
