//! Handles Ctrl-C. With nothing to clean up, the process ends at once. While a [`Cleanup`] is held,
//! the work is asked to stop instead, so that destructors run.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::model::{Error, ErrorKind, Result};

static REQUESTED: AtomicBool = AtomicBool::new(false);
static CLEANUPS: AtomicUsize = AtomicUsize::new(0);

/// A guard that keeps Ctrl-C from ending the process at once. Hold one while an abrupt exit would
/// leave a child process, a file or a Redis key behind.
pub struct Cleanup(());

impl Cleanup {
    pub fn begin() -> Result<Self> {
        CLEANUPS.fetch_add(1, SeqCst);
        let cleanup = Self(());
        check().map(|()| cleanup)
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        CLEANUPS.fetch_sub(1, SeqCst);
    }
}

/// Asks the work to stop. Returns true if nothing needs cleaning up, so the process may exit now.
pub fn request() -> bool {
    REQUESTED.store(true, SeqCst);
    CLEANUPS.load(SeqCst) == 0
}

pub fn check() -> Result<()> {
    if REQUESTED.load(SeqCst) {
        Err(Error::new(ErrorKind::Interrupted, "interrupted"))
    } else {
        Ok(())
    }
}
