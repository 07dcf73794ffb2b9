//! Carries bytes to and from a server over TCP, TLS or a Unix socket, with a timeout.
//!
//! The `redis` crate's own connection cannot be used here. After Ctrl-Z and `fg`, a read with a
//! timeout fails as "interrupted", and that connection then throws the awaited reply away.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use redis::ConnectionAddr;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::model::tls;

pub trait Socket: Read + Write + Send {}

impl<Stream: Read + Write + Send> Socket for Stream {}

static TLS_SETTINGS: LazyLock<Arc<ClientConfig>> = LazyLock::new(|| {
    let mut authorities = RootCertStore::empty();
    authorities.add_parsable_certificates(tls::authorities());
    let builder = ClientConfig::builder_with_provider(tls::cryptography())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions of TLS");
    Arc::new(
        builder
            .with_root_certificates(authorities)
            .with_no_client_auth(),
    )
});

pub fn connect(address: &ConnectionAddr, timeout: Duration) -> io::Result<Box<dyn Socket>> {
    match address {
        ConnectionAddr::Tcp(host, port) => Ok(Box::new(connect_tcp(host, *port, timeout)?)),
        ConnectionAddr::TcpTls { host, port, .. } => {
            let name = host.clone().try_into().map_err(io::Error::other)?;
            let session =
                ClientConnection::new(Arc::clone(&TLS_SETTINGS), name).map_err(io::Error::other)?;
            Ok(Box::new(StreamOwned::new(
                session,
                connect_tcp(host, *port, timeout)?,
            )))
        }
        ConnectionAddr::Unix(path) => {
            let stream = UnixStream::connect(path)?;
            stream.set_read_timeout(Some(timeout))?;
            stream.set_write_timeout(Some(timeout))?;
            Ok(Box::new(Resuming(stream)))
        }
        _ => Err(ErrorKind::Unsupported.into()),
    }
}

fn connect_tcp(host: &str, port: u16, timeout: Duration) -> io::Result<Resuming<TcpStream>> {
    let mut stream = Err(io::Error::other("the host has no address"));
    for address in (host, port).to_socket_addrs()? {
        stream = stream.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    let stream = stream?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(timeout))?;
    stream.set_write_timeout(Some(timeout))?;
    Ok(Resuming(stream))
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
