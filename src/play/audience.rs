//! Who may reach the page, and what they may see there.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use subtle::ConstantTimeEq;

use super::Recorded;
use crate::model::Result;
use crate::model::random::random_secret;

pub enum Audience {
    /// Any user of the machine can connect to the port, so every path starts with the secret.
    Owner {
        secret: String,
        recorded: Option<Box<Recorded>>,
    },
    /// Whoever can reach this address. There is no place here for the user's own traffic.
    Class(IpAddr),
}

impl Audience {
    pub fn owner(recorded: Option<Recorded>) -> Result<Self> {
        Ok(Self::Owner {
            secret: random_secret()?,
            recorded: recorded.map(Box::new),
        })
    }

    pub(super) fn recorded(&self) -> Option<&Recorded> {
        match self {
            Self::Owner { recorded, .. } => recorded.as_deref(),
            Self::Class(_) => None,
        }
    }

    pub(super) fn address(&self) -> IpAddr {
        match self {
            Self::Owner { .. } => Ipv4Addr::LOCALHOST.into(),
            Self::Class(address) => *address,
        }
    }

    /// The path of the page, with a slash at each end.
    pub(super) fn home(&self) -> String {
        match self {
            Self::Owner { secret, .. } => format!("/{secret}/"),
            Self::Class(_) => "/".into(),
        }
    }

    /// Returns the path without the secret, or `None` if the secret is wrong.
    pub(super) fn admit<'a>(&self, path: &'a str) -> Option<&'a str> {
        let Self::Owner { secret, .. } = self else {
            return Some(path);
        };
        let (given, rest) = path.strip_prefix('/')?.split_at_checked(secret.len())?;
        // The time that the comparison takes must not tell how much of a guess was right.
        let is_right: bool = given.as_bytes().ct_eq(secret.as_bytes()).into();
        is_right.then_some(rest)
    }

    /// Whether a `Host` header names this server. Another site can point a name of its own at the
    /// server's address, so only the address itself will do.
    pub(super) fn is_own_host(&self, host: &str, port: u16) -> bool {
        let host = host.replacen("localhost", "127.0.0.1", 1);
        // A browser leaves out the default port.
        let given = host.parse::<SocketAddr>();
        given
            .or_else(|_| format!("{host}:80").parse())
            .is_ok_and(|given| {
                given.port() == port
                    && (given.ip() == self.address() || self.address().is_unspecified())
            })
    }
}
