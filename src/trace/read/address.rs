//! Client addresses as keys.

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::{Hop, Prefix};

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
