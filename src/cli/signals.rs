//! Ctrl-C, and every other signal that would end the process, asks the work to stop.

use std::ffi::c_int;

use signal_hook::iterator::Signals;

use crate::model::{Result, failed};
use crate::system::interrupt;

/// These are heard even if they were ignored at the start, as in a script's background job.
const REQUESTS_TO_END: [c_int; 3] = [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

/// With nothing to clean up, a signal ends the process at once with `exit_status`.
pub fn listen(exit_status: u8) -> Result<()> {
    let cannot_listen = |cause| failed!("cannot listen for Ctrl-C: {cause}");
    let mut signals = Signals::new(REQUESTS_TO_END).map_err(cannot_listen)?;
    // `nohup` starts a program with hang-ups ignored, and a profiler brings a handler of its own.
    for signal in other_fatal_signals() {
        if has_default_action(signal) {
            // An emulator or a debugger may keep a signal for itself, and then it never comes.
            let _ = signals.add_signal(signal);
        }
    }
    let listener = move || {
        for _ in signals.forever() {
            if interrupt::request() {
                std::process::exit(exit_status.into());
            }
        }
    };
    let thread = std::thread::Builder::new().spawn(listener);
    thread.map(drop).map_err(cannot_listen)
}

/// Faults such as `SIGSEGV` are left out, since the work cannot go on to clean up after one.
fn other_fatal_signals() -> Vec<c_int> {
    let portable = [
        libc::SIGHUP,
        libc::SIGABRT,
        libc::SIGALRM,
        libc::SIGPROF,
        libc::SIGSYS,
        libc::SIGTRAP,
        libc::SIGUSR1,
        libc::SIGUSR2,
        libc::SIGVTALRM,
        libc::SIGXCPU,
        libc::SIGXFSZ,
    ];
    let signals = portable.into_iter();
    #[cfg(target_os = "linux")]
    let signals = signals
        .chain([libc::SIGIO, libc::SIGPWR, libc::SIGSTKFLT])
        .chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
    signals.collect()
}

fn has_default_action(signal: c_int) -> bool {
    // SAFETY: all zeroes are a valid `sigaction`. With no new action, the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_DFL
    }
}
