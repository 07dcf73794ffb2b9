//! Reaches the address in a Redis URL, over TCP, TLS or a Unix socket.
//!
//! The `redis` crate's own connection cannot be used here. After Ctrl-Z and `fg`, a read with a
//! timeout fails as "interrupted", and that connection then throws the awaited reply away.

use std::io::{self, ErrorKind};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use redis::ConnectionAddr;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::backend::socket::{Socket, connect_tcp, connect_unix};
use crate::system::tls;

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
        ConnectionAddr::Tcp(host, port) => connect_tcp(host, *port, timeout),
        ConnectionAddr::TcpTls { host, port, .. } => {
            let name = host.clone().try_into().map_err(io::Error::other)?;
            let session =
                ClientConnection::new(Arc::clone(&TLS_SETTINGS), name).map_err(io::Error::other)?;
            Ok(Box::new(StreamOwned::new(
                session,
                connect_tcp(host, *port, timeout)?,
            )))
        }
        ConnectionAddr::Unix(path) => connect_unix(path, timeout),
        _ => Err(ErrorKind::Unsupported.into()),
    }
}
