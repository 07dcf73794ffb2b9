/// Long-running work reports its progress here. Only the command line knows how that is shown.
pub trait Progress: Sync {
    /// Begins a stage of `total` steps. Pass 0 if the total is unknown.
    fn stage(&self, name: &str, total: u64);
    fn advance(&self, steps: u64);
}

pub struct Silent;

impl Progress for Silent {
    fn stage(&self, _: &str, _: u64) {}
    fn advance(&self, _: u64) {}
}
