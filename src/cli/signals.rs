//! Ctrl-C, a termination and a hang-up each ask the work to stop.

use crate::model::{Result, failed, interrupt};

/// With nothing to clean up, a signal ends the process at once with `exit_status`.
pub fn listen(exit_status: u8) -> Result<()> {
    // `nohup` works by starting a program with hang-ups ignored, which a new handler would undo.
    let is_under_nohup = ignore_hang_ups();
    let on_signal = move || {
        if interrupt::request() {
            std::process::exit(exit_status.into());
        }
    };
    ctrlc::set_handler(on_signal).map_err(|cause| failed!("cannot listen for Ctrl-C: {cause}"))?;
    if is_under_nohup {
        ignore_hang_ups();
    }
    Ok(())
}

/// Returns whether they were ignored already.
fn ignore_hang_ups() -> bool {
    // SAFETY: ignoring a signal installs no code of ours.
    unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) == libc::SIG_IGN }
}
