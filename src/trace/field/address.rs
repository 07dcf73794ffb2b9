//! Client addresses as keys.

use std::borrow::Cow;
use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use ipnet::IpNet;
use wide::u8x16;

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
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Prefix {
    pub v4: u32,
    pub v6: u32,
}

impl FromStr for Prefix {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let bits: Vec<_> = text
            .split(',')
            .map(|part| part.trim().trim_start_matches('/').parse())
            .collect();
        match bits[..] {
            [Ok(v4 @ 0..=32)] => Ok(Self { v4, v6: 128 }),
            [Ok(v6 @ 33..=128)] => Ok(Self { v4: 32, v6 }),
            [Ok(v4 @ 0..=32), Ok(v6 @ 0..=128)] => Ok(Self { v4, v6 }),
            _ => Err(bad_input!(
                "write a prefix as 24 for IPv4, 64 for IPv6, or 24,64 for both"
            )),
        }
    }
}

deserialize_from_text!(Prefix);

/// Parses an address that has no port. An IPv6 address may name its interface, as in
/// `fe80::1%eth0`.
fn parse_bare(text: &[u8]) -> Option<IpAddr> {
    if is_shaped_like_ipv4(text) {
        return parse_digits_and_dots(text).map(IpAddr::V4);
    }
    let text = std::str::from_utf8(text).ok()?;
    let text = text
        .split_once('%')
        .filter(|(address, interface)| {
            address.contains(':') && !interface.contains(['+', '%', ','])
        })
        .map_or(text, |(address, _)| address);
    text.parse()
        .ok()
        .map(|address: IpAddr| address.to_canonical())
}

/// Gives what the standard parser does in a quarter of its time, which matters for every request.
#[inline]
fn parse_digits_and_dots(text: &[u8]) -> Option<Ipv4Addr> {
    let digit = |byte: u8| byte - b'0';
    let mut numbers = text.split(|&byte| byte == b'.');
    let mut octets = [0; 4];
    for octet in &mut octets {
        *octet = match *numbers.next()? {
            [ones] => digit(ones),
            [tens @ b'1'..=b'9', ones] => 10 * digit(tens) + digit(ones),
            [hundreds @ b'1'..=b'2', tens, ones] => {
                (100 * digit(hundreds)).checked_add(10 * digit(tens) + digit(ones))?
            }
            _ => return None,
        };
    }
    numbers.next().is_none().then(|| octets.into())
}

/// Parses an address, with or without a port.
pub fn parse(text: &[u8]) -> Option<IpAddr> {
    parse_bare(without_any_port(text))
}

pub fn is_address(text: &[u8]) -> bool {
    parse(text).is_some()
}

fn without_brackets(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"[")
        .and_then(|inner| inner.strip_suffix(b"]"))
        .unwrap_or(text)
}

/// The address, if the text is an address, a colon and a port.
fn before_port(text: &[u8]) -> Option<&[u8]> {
    let colon = memchr::memrchr(b':', text)?;
    let port = &text[colon + 1..];
    let address = without_brackets(&text[..colon]);
    let is_port = (1..=5).contains(&port.len()) && port.iter().all(u8::is_ascii_digit);
    (is_port && parse_bare(address).is_some()).then_some(address)
}

/// Strips the port, if there is one. `2001:db8::44:443` is a valid address as it stands, so it is
/// left whole, as is text that is no address at all.
#[inline]
pub fn without_any_port(text: &[u8]) -> &[u8] {
    if is_shaped_like_ipv4(text) || !text.contains(&b':') {
        return text;
    }
    let bare = without_brackets(text);
    if parse_bare(bare).is_some() {
        bare
    } else {
        before_port(text).unwrap_or(text)
    }
}

/// Strips the port from a field that always ends in one. HAProxy and ALB append it even to an IPv6
/// address without brackets.
pub fn without_last_port(text: &[u8]) -> &[u8] {
    before_port(text).unwrap_or(text)
}

/// Whether the text is 8 to 16 digits and dots, as nearly every IPv4 address is. It looks at both
/// ends at once, since a loop over a length that varies is often mispredicted.
#[inline(always)]
fn is_shaped_like_ipv4(text: &[u8]) -> bool {
    let (Some(&front), Some(&back)) = (text.first_chunk::<8>(), text.last_chunk::<8>()) else {
        return false;
    };
    let ends = u8x16::new(std::array::from_fn(|at| [front, back][at / 8][at % 8]));
    let value = ends - u8x16::splat(b'0');
    let is_digit = value.min(u8x16::splat(9)).simd_eq(value);
    text.len() <= 16 && (is_digit | ends.simd_eq(u8x16::splat(b'.'))).to_bitmask() == 0xffff
}

/// Extracts the client from an address field. Some servers are set to write a forwarded-for list
/// there, and the client is then its first entry.
#[inline]
pub fn client(text: &[u8]) -> &[u8] {
    if is_shaped_like_ipv4(text) {
        text
    } else if text.contains(&b',') {
        hop(text, Hop::First).unwrap_or(text)
    } else {
        without_any_port(text)
    }
}

/// Writes an address that has no port in its one usual spelling. `::ffff:192.0.2.1` is `192.0.2.1`,
/// and `2001:DB8:0::1` is `2001:db8::1`. Any other text stays as it is.
#[inline]
pub fn canonical(text: &[u8]) -> Cow<'_, [u8]> {
    // IPv4 has only one spelling.
    if is_shaped_like_ipv4(text) || !text.contains(&b':') {
        return text.into();
    }
    canonical_ipv6(text)
}

fn canonical_ipv6(text: &[u8]) -> Cow<'_, [u8]> {
    const LONGEST_ADDRESS: usize = 39;
    let Some(address) = str::from_utf8(text)
        .ok()
        .and_then(|text| text.parse::<Ipv6Addr>().ok())
    else {
        return text.into();
    };
    let mut buffer = std::io::Cursor::new([0; LONGEST_ADDRESS]);
    write!(buffer, "{}", address.to_canonical()).expect("no address is longer");
    let usual = &buffer.get_ref()[..buffer.position() as usize];
    if usual == text {
        text.into()
    } else {
        usual.to_vec().into()
    }
}

/// One entry of a forwarded-for list, without its port. `None` if that entry is not an address.
pub fn hop(list: &[u8], hop: Hop) -> Option<&[u8]> {
    let mut entries = list.split(|&byte| byte == b',');
    let entry = if hop == Hop::First {
        entries.next()
    } else {
        entries.next_back()
    }?
    .trim_ascii();
    // IIS writes the spaces in a list as `+`, and CloudFront as `%20`.
    let entry = entry
        .strip_prefix(b"+")
        .or(entry.strip_prefix(b"%20"))
        .unwrap_or(entry);
    Some(without_any_port(entry)).filter(|address| parse_bare(address).is_some())
}

/// Whether the word is digits and at least three dots, but no address. Such a word appears when a
/// line is cut off in its address and the next line follows at once, as in `10.0.10.0.0.2`.
#[inline]
fn is_a_damaged_ipv4(word: &[u8]) -> bool {
    let mut dots = 0;
    let mut number = 0u32;
    let mut largest = 0;
    for &byte in word {
        match byte {
            b'.' => (dots, number) = (dots + 1, 0),
            b'0'..=b'9' => number = (10 * number + u32::from(byte - b'0')).min(256),
            _ => return false,
        }
        largest = largest.max(number);
    }
    dots > 3 || dots == 3 && largest > 255
}

/// Whether a word can stand for a client: it is an address, or a name with no address stuck to its
/// end. `access.log:192.0.2.1` is neither.
#[inline]
pub fn could_be_a_client(word: &[u8]) -> bool {
    let is_dotted = |byte: &u8| byte.is_ascii_digit() || *byte == b'.';
    if is_shaped_like_ipv4(word) || word.iter().all(is_dotted) || parse(client(word)).is_some() {
        return !word.is_empty() && !is_a_damaged_ipv4(word);
    }
    let port_length = word
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let host = word[..word.len() - port_length]
        .strip_suffix(b":")
        .unwrap_or(word);
    let dotted_end =
        &host[host.len() - host.iter().rev().take_while(|byte| is_dotted(byte)).count()..];
    let ends_in_ipv4 = dotted_end.iter().filter(|&&byte| byte == b'.').count() >= 3;
    let holds_ipv6 = word.windows(2).any(|pair| pair == b"::")
        || word.iter().filter(|&&byte| byte == b':').count() > 6;
    !ends_in_ipv4 && !holds_ipv6 && !word.iter().any(|byte| b"\"\t;|{[".contains(byte))
}

/// Writes the network that holds `address`, as in `192.0.2.0/24`, or the address if no bit is
/// dropped.
pub fn write_network(address: IpAddr, prefix: Prefix, out: &mut Vec<u8>) {
    let bits = if address.is_ipv4() {
        prefix.v4
    } else {
        prefix.v6
    };
    let written = match IpNet::new(address, bits as u8) {
        // This is what `write!` would give, which is too slow to do for every request.
        Ok(IpNet::V4(network)) => {
            for number in network.network().octets() {
                write_number(number, out);
                out.push(b'.');
            }
            out.pop();
            if bits < 32 {
                out.push(b'/');
                write_number(bits as u8, out);
            }
            Ok(())
        }
        Ok(network) if network.prefix_len() < network.max_prefix_len() => {
            write!(out, "{}", network.trunc())
        }
        _ => write!(out, "{address}"),
    };
    written.expect("a Vec takes any write");
}

#[inline(always)]
fn write_number(number: u8, out: &mut Vec<u8>) {
    itoa::Buffer::new()
        .format(number)
        .bytes()
        .for_each(|digit| out.push(digit));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_and_dots_are_read_and_written_as_the_standard_library_does() {
        let numbers = (0..1000).flat_map(|number| [format!("{number}"), format!("0{number}")]);
        for number in numbers.chain(["", "1000", "1.1"].map(String::from)) {
            for pattern in ["N.20.3.40", "10.N.3.40", "10.20.30.N", "100.200.N"] {
                let text = pattern.replace('N', &number);
                let address = parse(text.as_bytes());
                assert_eq!(address, text.parse().ok(), "{text}");
                if let Some(address) = address {
                    let mut written = Vec::new();
                    write_network(address, Prefix { v4: 32, v6: 128 }, &mut written);
                    assert_eq!(written, text.as_bytes());
                }
            }
        }
    }

    #[test]
    fn any_other_byte_at_any_place_is_not_shaped_like_ipv4() {
        for length in 1..20 {
            for (at, byte) in (0..length).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
                let mut text = vec![b'1'; length];
                text[at] = byte;
                let expected = (8..=16).contains(&length) && b"0123456789.".contains(&byte);
                assert_eq!(is_shaped_like_ipv4(&text), expected, "{text:?}");
            }
        }
    }
}
