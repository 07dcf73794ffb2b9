//! A request's fields: their names, the one spelling of a path or an address, and conditions on them.

pub mod address;
pub mod filter;
pub mod host;
pub mod names;
pub mod networks;
pub mod part;
pub mod path;
pub mod proxies;
pub mod response;
pub mod route;
pub mod sum;
pub mod value_set;

pub use address::{
    Hop, Prefix, canonical as canonical_address, is_address, parse as parse_address, write_network,
};
pub use filter::{Filter, Test};
pub use names::{may_hold_an_address, same_name};
pub use networks::address_range;
pub use part::{Part, write_key_part};
pub use proxies::TrustedProxies;
pub use sum::Sum;
