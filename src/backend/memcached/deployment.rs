//! The server of one run: a private one, or the user's.

use std::str::FromStr;

use super::link::{Address, Link};
use super::server::Server;
use crate::backend::socket::PATIENCE;
use crate::model::{Error, Result, bad_input, failed};

const DEFAULT_PORT: u16 = 11211;
const DEFAULT_LARGEST_ITEM: usize = 1 << 20;

impl FromStr for Address {
    type Err = Error;

    /// The message does not repeat the text, which may hold a password.
    fn from_str(text: &str) -> Result<Self> {
        let invalid = || {
            bad_input!(
                "the Memcached URL is not valid. Write memcached://HOST:PORT or unix:///PATH, \
                 for one server with no login"
            )
        };
        if let Some(path) = text.strip_prefix("unix://") {
            let is_absolute = path.starts_with('/');
            return is_absolute
                .then(|| Self::Unix(path.into()))
                .ok_or_else(invalid);
        }
        let mut schemes = ["memcached://", "memcache://", "tcp://"].into_iter();
        let rest = schemes.find_map(|scheme| text.strip_prefix(scheme));
        let rest = rest.unwrap_or(text).trim_end_matches('/');
        let (host, port) = match rest.rsplit_once(':') {
            Some((host, port)) if !rest.ends_with(']') => {
                (host, port.parse().map_err(|_| invalid())?)
            }
            _ => (rest, DEFAULT_PORT),
        };
        let is_name_part = |letter: char| letter.is_alphanumeric() || "-._".contains(letter);
        let host = match host
            .strip_prefix('[')
            .and_then(|host| host.strip_suffix(']'))
        {
            Some(address) if address.parse::<std::net::Ipv6Addr>().is_ok() => address,
            None if !host.is_empty() && host.chars().all(is_name_part) => host,
            _ => return Err(invalid()),
        };
        Ok(Self::Tcp {
            host: host.into(),
            port,
        })
    }
}

pub struct Deployment {
    pub(super) address: Address,
    pub(super) version: String,
    /// The most bytes that an item may take, with its name and the server's own header.
    pub(super) largest_item: usize,
    /// The server, if ratesim started it.
    pub(super) private: Option<Server>,
}

impl Deployment {
    pub(super) fn private() -> Result<Self> {
        let server = Server::start()?;
        let reached = Self::named(Address::Unix(server.socket()))?;
        Ok(Self {
            private: Some(server),
            ..reached
        })
    }

    pub(super) fn named(address: Address) -> Result<Self> {
        let mut link = Link::open(&address, PATIENCE)?;
        let version = link.version()?;
        let settings = link.stats("stats settings")?;
        let setting = |wanted: &str| {
            let found = settings.iter().find(|(name, _)| name == wanted);
            found.map(|(_, value)| value.as_str())
        };
        if setting("cas_enabled") == Some("no") {
            return Err(failed!(
                "Memcached at {address} has cas turned off, without which no update is safe. \
                 Start it without -C"
            ));
        }
        let largest_item = setting("item_size_max").and_then(|bytes| bytes.parse().ok());
        Ok(Self {
            address,
            version,
            largest_item: largest_item.unwrap_or(DEFAULT_LARGEST_ITEM),
            private: None,
        })
    }

    /// The server's counters, by name.
    pub fn stats(&self) -> Result<Vec<(String, String)>> {
        self.connect()?.stats("stats")
    }

    pub(super) fn connect(&self) -> Result<Link> {
        Link::open(&self.address, PATIENCE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_name_one_server_with_no_login() {
        let read = |text: &str| text.parse::<Address>().ok().map(|place| place.to_string());
        for (text, address) in [
            (
                "memcached://cache-1.internal:11300/",
                "cache-1.internal:11300",
            ),
            ("memcached://cache", "cache:11211"),
            ("127.0.0.1:5", "127.0.0.1:5"),
            ("tcp://[::1]", "::1:11211"),
            ("[::1]:7", "::1:7"),
            ("unix:///run/a b.sock", "/run/a b.sock"),
        ] {
            assert_eq!(read(text).as_deref(), Some(address));
        }
        for text in [
            "",
            "redis://a:1",
            "a:1,b:1",
            "u:p@a:1",
            "a:x",
            "a:70000",
            "unix://a",
            "::1",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
