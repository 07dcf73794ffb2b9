//! Carries bytes to and from a server over TCP or a Unix socket, with a timeout.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

/// How long a server may stay silent before it counts as lost.
pub const PATIENCE: Duration = Duration::from_secs(4);

pub trait Socket: Read + Write + Send {}

impl<Stream: Read + Write + Send> Socket for Stream {}

pub fn connect_unix(path: &Path, timeout: Duration) -> io::Result<Box<dyn Socket>> {
    let stream = UnixStream::connect(path)?;
    stream.set_read_timeout(Some(timeout))?;
    stream.set_write_timeout(Some(timeout))?;
    Ok(Box::new(Resuming(stream)))
}

pub fn connect_tcp(host: &str, port: u16, timeout: Duration) -> io::Result<Box<dyn Socket>> {
    let mut stream = Err(io::Error::other("the host has no address"));
    for address in (host, port).to_socket_addrs()? {
        stream = stream.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    let stream = stream?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(timeout))?;
    stream.set_write_timeout(Some(timeout))?;
    Ok(Box::new(Resuming(stream)))
}

/// Tries a read or a write again if a signal cut it short, in which case no byte has moved.
struct Resuming<Stream>(Stream);

fn resumed<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

impl<Stream: Read> Read for Resuming<Stream> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        resumed(|| self.0.read(buffer))
    }
}

impl<Stream: Write> Write for Resuming<Stream> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        resumed(|| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
