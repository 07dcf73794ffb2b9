//! Opens the page in a browser without putting its secret on a command line, where every user of
//! the machine could read it.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use crate::model::{Result, failed};
use crate::system::interrupt;
use crate::system::interrupt::Cleanup;

/// How long a browser has to start and to read the file.
const TIME_TO_START: Duration = Duration::from_secs(60);

/// The browser is given a file that only this user can read, and that leads on to `url`. This
/// returns when that file has been removed again.
pub fn open_in_browser(url: &str) -> Result<()> {
    let _cleanup = Cleanup::begin()?;
    let launch = || -> io::Result<_> {
        let mut file = tempfile::Builder::new()
            .prefix("ratesim-play-")
            .suffix(".html")
            .tempfile()?;
        writeln!(
            file,
            "<!doctype html><meta http-equiv=\"refresh\" content=\"0; url={url}\">\
             <a href=\"{url}\">ratesim play</a>"
        )?;
        open::that_detached(file.path())?;
        Ok(file)
    };
    let _file =
        launch().map_err(|cause| failed!("cannot open a browser ({cause}): open it yourself"))?;
    let started = Instant::now();
    while started.elapsed() < TIME_TO_START {
        interrupt::check()?;
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}
