//! The choice that simulated gateways and live ones both have when their store fails.

use crate::model::parse::word_enum;

word_enum! {
    /// What a gateway does when the store does not answer in time.
    #[derive(Default)]
    pub enum OnFailure {
        #[default]
        Open = "open",
        Closed = "closed",
        Local = "local",
        Split = "split",
    }
}
