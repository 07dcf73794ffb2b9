//! How real gateways count. Each comes near one of the algorithms, and differs in its details.
//!
//! These are not in the list that users choose from. A rule counts this way when it was read from a
//! gateway's configuration, or when `export` predicts what that gateway would do.

pub mod haproxy;
pub mod nginx;
pub mod traefik;

use super::{AnyState, HasInfo, Info};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Native {
    Nginx,
    Haproxy,
    Traefik,
    /// Gateways all count requests in flight alike. A `concurrent` rule counts this way.
    InFlight,
}

impl Native {
    pub fn new_state(self) -> AnyState {
        match self {
            Self::Nginx => AnyState::Nginx(Default::default()),
            Self::Haproxy => AnyState::Haproxy(Default::default()),
            Self::Traefik => AnyState::Traefik(Default::default()),
            Self::InFlight => AnyState::InFlight(Default::default()),
        }
    }

    pub fn info(self) -> &'static Info {
        self.new_state().info()
    }
}
