//! Child processes that cannot outlive ratesim.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

/// A child in a process group of its own, with every process that it starts. Dropping the group
/// ends them all.
///
/// Ctrl-C goes to ratesim's own process group, so the child runs until ratesim stops it.
pub struct Group {
    leader: Child,
    has_ended: bool,
}

impl Group {
    pub fn start(command: &mut Command) -> io::Result<Self> {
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
        Ok(Self {
            leader: command.spawn()?,
            has_ended: false,
        })
    }

    /// Returns the child's exit status, if it has exited.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.leader.try_wait()
    }

    pub fn signal(&self, signal: libc::c_int) {
        // Once the group is gone, its id may be given to another group.
        if !self.has_ended {
            // SAFETY: `killpg` takes no pointer.
            unsafe { libc::killpg(self.leader.id() as libc::pid_t, signal) };
        }
    }

    pub fn end(&mut self) {
        self.signal(libc::SIGKILL);
        self.has_ended = true;
        // This fails only if the child has been waited for already.
        let _ = self.leader.wait();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.end();
    }
}

/// Finds a program on the PATH. The path is absolute, so it holds in any working folder.
pub fn on_path(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let mut places = std::env::split_paths(&path).map(|folder| folder.join(name));
    std::path::absolute(places.find(|file| file.is_file())?).ok()
}
