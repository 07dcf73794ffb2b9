//! One connection to Memcached, in its text protocol. It has timeouts, never retries, and reports
//! errors in plain words.

use std::fmt;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use crate::backend::socket::{Socket, connect_tcp, connect_unix};
use crate::model::text::{printable, quoted};
use crate::model::time::approximate;
use crate::model::{Error, Result, failed};

/// No line of a reply comes near this length, so a longer line is not from Memcached.
const LONGEST_LINE: u64 = 4096;

#[derive(Clone)]
pub enum Address {
    Tcp { host: String, port: u16 },
    Unix(PathBuf),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { host, port } => write!(f, "{}:{port}", printable(host)),
            Self::Unix(path) => f.write_str(&printable(&*path.to_string_lossy())),
        }
    }
}

/// A value as `gets` returns it.
pub struct Item {
    pub value: Vec<u8>,
    /// The server changes this number at every write, which is how `cas` notices a rival.
    pub version: u64,
}

pub struct Link {
    socket: BufReader<Box<dyn Socket>>,
    address: Address,
    timeout: Duration,
    /// How many times this link has sent something and waited for the answer.
    pub round_trips: u64,
}

impl Link {
    pub fn open(address: &Address, timeout: Duration) -> Result<Self> {
        let socket = match address {
            Address::Tcp { host, port } => connect_tcp(host, *port, timeout),
            Address::Unix(path) => connect_unix(path, timeout),
        };
        let socket = socket.map_err(|error| in_plain_words(&error, address, timeout))?;
        Ok(Self {
            socket: BufReader::new(socket),
            address: address.clone(),
            timeout,
            round_trips: 0,
        })
    }

    fn lost(&self, error: io::Error) -> Error {
        in_plain_words(&error, &self.address, self.timeout)
    }

    fn send(&mut self, commands: &[u8]) -> Result<()> {
        self.round_trips += 1;
        let sent = self.socket.get_mut().write_all(commands);
        sent.map_err(|error| self.lost(error))
    }

    fn line(&mut self) -> Result<String> {
        let mut line = Vec::new();
        let mut bounded = (&mut self.socket).take(LONGEST_LINE);
        match bounded.read_until(b'\n', &mut line) {
            Ok(_) if line.ends_with(b"\n") || line.len() as u64 == LONGEST_LINE => {
                Ok(String::from_utf8_lossy(&line).trim_end().into())
            }
            Ok(_) => Err(self.lost(ErrorKind::UnexpectedEof.into())),
            Err(error) => Err(self.lost(error)),
        }
    }

    fn ask(&mut self, command: &str) -> Result<String> {
        self.send(format!("{command}\r\n").as_bytes())?;
        self.line()
    }

    /// Explains a reply that the command should not have had.
    fn unexpected(&self, reply: &str) -> Error {
        let cause = if reply.contains("out of memory") {
            "is out of memory. Raise its -m, or replay fewer keys"
        } else if reply.contains("too large") {
            "refused an item as too large. Raise its -I"
        } else if reply.contains("unauthenticated") {
            "needs a login, which ratesim cannot give. Use a server without one"
        } else if reply.contains("Too many open connections") {
            "has no connection left. Raise its -c"
        } else {
            "did not answer in Memcached's text protocol. Check the host and port"
        };
        failed!(
            "Memcached at {} {cause} (it said {})",
            self.address,
            quoted(reply)
        )
    }

    pub fn version(&mut self) -> Result<String> {
        let reply = self.ask("version")?;
        let version = reply.strip_prefix("VERSION ").map(printable);
        version.ok_or_else(|| self.unexpected(&reply))
    }

    /// The figures that a `stats` command gives, by name. There are none if the server will not
    /// say, as a proxy may not.
    pub fn stats(&mut self, command: &str) -> Result<Vec<(String, String)>> {
        const MOST_FIGURES: usize = 1000;
        let mut figures = Vec::new();
        let mut reply = self.ask(command)?;
        while let Some(figure) = reply.strip_prefix("STAT ") {
            if figures.len() == MOST_FIGURES {
                return Err(self.unexpected(&reply));
            }
            let (name, value) = figure.split_once(' ').unwrap_or((figure, ""));
            figures.push((name.into(), value.into()));
            reply = self.line()?;
        }
        Ok(figures)
    }

    /// Reads several items in one round trip.
    pub fn gets(&mut self, names: &[String]) -> Result<Vec<Option<Item>>> {
        let mut items: Vec<Option<Item>> = names.iter().map(|_| None).collect();
        let mut reply = self.ask(&format!("gets {}", names.join(" ")))?;
        while reply != "END" {
            let heading = match reply.split(' ').collect::<Vec<_>>()[..] {
                ["VALUE", name, _flags, length, version] => names
                    .iter()
                    .position(|asked| asked == name)
                    .filter(|&index| items[index].is_none())
                    .zip(length.parse::<u32>().ok().zip(version.parse().ok())),
                _ => None,
            };
            let (index, (length, version)) = heading.ok_or_else(|| self.unexpected(&reply))?;
            let mut value = Vec::new();
            let read = (&mut self.socket)
                .take(length.into())
                .read_to_end(&mut value);
            read.map_err(|error| self.lost(error))?;
            // A line break follows the value, and is missing if the value was cut short.
            self.line()?;
            items[index] = Some(Item { value, version });
            reply = self.line()?;
        }
        Ok(items)
    }

    /// Stores a value only if the item is as it was read: with `cas` if it had a version, and with
    /// `add` if it was absent. Returns whether it was stored.
    pub fn store_if_unchanged(
        &mut self,
        name: &str,
        version: Option<u64>,
        value: &[u8],
        ttl_seconds: u64,
    ) -> Result<bool> {
        let length = value.len();
        let heading = match version {
            Some(version) => format!("cas {name} 0 {ttl_seconds} {length} {version}\r\n"),
            None => format!("add {name} 0 {ttl_seconds} {length}\r\n"),
        };
        self.send(&[heading.as_bytes(), value, b"\r\n"].concat())?;
        match self.line()?.as_str() {
            "STORED" => Ok(true),
            "EXISTS" | "NOT_FOUND" | "NOT_STORED" => Ok(false),
            other => Err(self.unexpected(other)),
        }
    }

    /// Adds to a counter atomically. Returns the sum, or `None` if there is no such counter.
    pub fn increment(&mut self, name: &str, amount: u64) -> Result<Option<u64>> {
        match self.ask(&format!("incr {name} {amount}"))?.as_str() {
            "NOT_FOUND" => Ok(None),
            sum => sum.parse().map(Some).map_err(|_| self.unexpected(sum)),
        }
    }

    /// Stores a value whatever the item holds.
    pub fn set(&mut self, name: &str, value: &str, ttl_seconds: u64) -> Result<()> {
        let length = value.len();
        let reply = self.ask(&format!("set {name} 0 {ttl_seconds} {length}\r\n{value}"))?;
        match reply.as_str() {
            "STORED" => Ok(()),
            other => Err(self.unexpected(other)),
        }
    }

    /// Sends one command for each name in a single round trip, and returns their one-line replies.
    fn for_each(&mut self, command: &str, names: &[String]) -> Result<Vec<String>> {
        let commands = names.iter().map(|name| format!("{command} {name}\r\n"));
        self.send(commands.collect::<String>().as_bytes())?;
        names.iter().map(|_| self.line()).collect()
    }

    pub fn delete(&mut self, names: &[String]) -> Result<()> {
        let replies = self.for_each("delete", names)?;
        let is_gone = |reply: &&String| matches!(reply.as_str(), "DELETED" | "NOT_FOUND");
        let refusal = replies.iter().find(|reply| !is_gone(reply));
        refusal.map_or(Ok(()), |reply| Err(self.unexpected(reply)))
    }

    pub fn sizes(&mut self, names: &[String]) -> Result<Vec<Size>> {
        let size = |reply: String| {
            let bytes = reply.split(' ').find_map(|word| word.strip_prefix("size="));
            match bytes.and_then(|bytes| bytes.parse().ok()) {
                Some(bytes) => Size::Bytes(bytes),
                None if reply == "EN" => Size::Absent,
                None => Size::Untold,
            }
        };
        Ok(self.for_each("me", names)?.into_iter().map(size).collect())
    }
}

/// What the server says of the memory that an item takes.
pub enum Size {
    Bytes(u64),
    Absent,
    /// The `me` command came with Memcached 1.6, and a proxy may not pass the command on.
    Untold,
}

fn in_plain_words(error: &io::Error, address: &Address, timeout: Duration) -> Error {
    let cause = match error.kind() {
        ErrorKind::TimedOut | ErrorKind::WouldBlock => format!(
            "did not answer within {}: it is frozen, overloaded or out of reach",
            approximate(timeout.into())
        ),
        ErrorKind::ConnectionRefused | ErrorKind::NotFound => {
            "refused the connection. Check the address, and that the server is running".into()
        }
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
            "closed the connection: it was stopped or killed, or it wants TLS or the binary \
             protocol"
                .into()
        }
        _ => format!("cannot be used: {}", printable(error.to_string())),
    };
    failed!("Memcached at {address} {cause}")
}
