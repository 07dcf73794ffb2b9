//! Client addresses as keys.

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use crate::model::parse::{deserialize_from_text, word_enum};
use crate::model::{Error, Result, bad_input};

word_enum! {
    /// Which address of a forwarded-for list to take.
    pub enum Hop {
        First = "first",
        Last = "last",
    }
}

/// How many leading bits of an address make its key.
#[derive(Debug, Clone, Copy)]
pub struct Prefix {
    pub(super) v4: u32,
    pub(super) v6: u32,
}

impl FromStr for Prefix {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let bits: Vec<_> = text.split(',').map(|part| part.trim().trim_start_matches('/').parse()).collect();
        match bits[..] {
            [Ok(v4 @ 0..=32)] => Ok(Self { v4, v6: 128 }),
            [Ok(v6 @ 33..=128)] => Ok(Self { v4: 32, v6 }),
            [Ok(v4 @ 0..=32), Ok(v6 @ 0..=128)] => Ok(Self { v4, v6 }),
            _ => Err(bad_input!("write a prefix as 24 for IPv4, 64 for IPv6, or 24,64 for both")),
        }
    }
}

deserialize_from_text!(Prefix);

/// An address, with or without a port.
pub fn parse(text: &[u8]) -> Option<IpAddr> {
    let text = std::str::from_utf8(text).ok()?;
    let address = text.parse().or_else(|_| text.parse().map(|socket: SocketAddr| socket.ip()));
    address.ok().map(|address: IpAddr| address.to_canonical())
}

/// The address in a field that always ends in a port.
pub fn without_port(text: &[u8]) -> &[u8] {
    let host = memchr::memrchr(b':', text).map_or(text, |colon| &text[..colon]);
    host.strip_prefix(b"[").and_then(|inner| inner.strip_suffix(b"]")).unwrap_or(host)
}

/// One address of a forwarded-for list. IIS writes the spaces in it as `+`, and CloudFront as `%20`.
pub fn hop(list: &[u8], hop: Hop) -> &[u8] {
    let mut addresses = list.split(|&byte| byte == b',');
    let address = if hop == Hop::First { addresses.next() } else { addresses.next_back() };
    let address = address.unwrap_or(list).trim_ascii();
    address.strip_prefix(b"+").or(address.strip_prefix(b"%20")).unwrap_or(address)
}

/// Writes the network that holds `address`, as in `192.0.2.0/24`, or the address if no bit is dropped.
pub fn write_network(address: IpAddr, prefix: Prefix, out: &mut Vec<u8>) {
    let written = match address {
        IpAddr::V4(v4) if prefix.v4 < 32 => {
            write!(out, "{}/{}", Ipv4Addr::from_bits(v4.to_bits() & !(u32::MAX >> prefix.v4)), prefix.v4)
        }
        IpAddr::V6(v6) if prefix.v6 < 128 => {
            write!(out, "{}/{}", Ipv6Addr::from_bits(v6.to_bits() & !(u128::MAX >> prefix.v6)), prefix.v6)
        }
        whole => write!(out, "{whole}"),
    };
    written.expect("a Vec takes any write");
}
