//! Writes configuration for a server. The files here write one bare limit for nginx or Redis, in a
//! form that can stand beside other limits, and [`policy`] writes everything else.

mod nginx;
mod nginx_key;
mod order;
pub mod policy;
mod predict;
mod redis;

pub use nginx::nginx_step;
pub use order::{Export, Order, Platform};
pub use predict::{Prediction, predict, predict_variants};

use crate::model::Result;

pub fn export(order: &Order) -> Result<Export> {
    match order.platform {
        Platform::Nginx => nginx::export(order),
        _ => redis::export(order),
    }
}
