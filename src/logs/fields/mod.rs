//! Which cells give a request's time, key and cost, and the fields that a policy wants.

pub mod by_name;
pub mod cost;
pub mod duration;
pub mod duration_sum;
pub mod lookup;
pub mod numbers;
pub mod plan;
pub mod proxied;
pub mod sample;
pub mod selection;
pub mod slots;
pub mod wanted;
