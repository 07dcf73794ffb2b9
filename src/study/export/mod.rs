//! Writes a rule as configuration for nginx or Redis.

mod nginx;
mod nginx_key;
mod order;
mod predict;
mod redis;

pub use nginx::nginx_step;
pub use order::{Export, Order, Platform};
pub use predict::{Prediction, predict};

use crate::model::Result;

pub fn export(order: &Order) -> Result<Export> {
    match order.platform {
        Platform::Nginx => nginx::export(order),
        Platform::Redis => redis::export(order),
    }
}
