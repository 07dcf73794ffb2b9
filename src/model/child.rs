//! Child processes that cannot outlive ratesim.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

/// Starts the command in a process group of its own. Ctrl-C goes to our whole group, so the child
/// then runs until we stop it.
pub fn spawn_apart(command: &mut Command) -> io::Result<Child> {
    command.process_group(0);
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is safe between fork and exec. It ends the child even if we are killed
    // outright.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
    command.spawn()
}

/// Ends a child from [`spawn_apart`], and the processes that it has started in its group.
pub fn kill_group(mut child: Child) {
    // SAFETY: `killpg` takes no pointer. A group's id is not given out again while it has a member.
    unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
    // This fails only if the child has been waited for already.
    let _ = child.wait();
}

/// Finds a program on the PATH. The path is absolute, so it holds in any working folder.
pub fn on_path(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let mut places = std::env::split_paths(&path).map(|folder| folder.join(name));
    std::path::absolute(places.find(|file| file.is_file())?).ok()
}
