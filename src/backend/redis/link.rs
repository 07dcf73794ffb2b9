//! One connection to Redis. It has timeouts, never retries, and reports errors in plain words.

use std::io::Write;
use std::time::Duration;

use redis::{Cmd, ConnectionInfo, RedisConnectionInfo, RedisError, Value, cmd};

use super::socket;
use crate::backend::socket::Socket;
use crate::model::text::printable;
use crate::model::time::approximate;
use crate::model::{Error, Result, failed};

pub struct Link {
    socket: Box<dyn Socket>,
    parser: redis::Parser,
    /// The server's address, for messages. It never includes a password.
    address: String,
    timeout: Duration,
}

/// A server's error reply to one command. The connection can still be used.
#[derive(Debug)]
pub struct Refusal {
    pub code: String,
    pub detail: String,
}

impl Refusal {
    /// Returns the code of the underlying error. When a command inside a script is refused, some
    /// versions report a plain `ERR`, and name the cause only in the message.
    pub fn cause(&self) -> &str {
        const WORDS: [(&str, &str); 5] = [
            ("OOM command", "OOM"),
            ("READONLY", "READONLY"),
            ("CLUSTERDOWN", "CLUSTERDOWN"),
            ("user executing the script", "NOPERM"),
            ("ACL failure in script", "NOPERM"),
        ];
        let found = WORDS.iter().find(|(words, _)| self.detail.contains(words));
        found.map_or(&self.code, |&(_, cause)| cause)
    }
}

pub type Reply = Result<Value, Refusal>;

impl Link {
    pub fn open(info: &ConnectionInfo, timeout: Duration) -> Result<Self> {
        let address = info.addr().to_string();
        let socket = socket::connect(info.addr(), timeout)
            .map_err(|error| in_plain_words(&error.into(), &address, timeout))?;
        let mut link = Self {
            socket,
            parser: redis::Parser::new(),
            address,
            timeout,
        };
        link.log_in(info.redis_settings())?;
        Ok(link)
    }

    fn log_in(&mut self, settings: &RedisConnectionInfo) -> Result<()> {
        if let Some(password) = settings.password()
            && self
                .ask(cmd("AUTH").arg(settings.username()).arg(password))?
                .is_err()
        {
            // The server's message is left out, since it can repeat the password.
            return Err(failed!(
                "Redis at {} did not accept the user name or password in the URL",
                self.address
            ));
        }
        if settings.db() != 0 {
            self.query::<()>(cmd("SELECT").arg(settings.db()))?;
        }
        Ok(())
    }

    pub fn send(&mut self, commands: &[u8]) -> Result<()> {
        let sent = self
            .socket
            .write_all(commands)
            .and_then(|()| self.socket.flush());
        sent.map_err(|error| in_plain_words(&error.into(), &self.address, self.timeout))
    }

    /// Reads one reply. If that fails, the connection must be dropped, since a late reply would be
    /// mistaken for the reply to the next command.
    pub fn receive(&mut self) -> Result<Reply> {
        match self.parser.parse_value(&mut self.socket) {
            Ok(Value::ServerError(error)) => Ok(Err(Refusal {
                code: error.code().into(),
                detail: printable(error.details().unwrap_or_default()),
            })),
            Ok(value) => Ok(Ok(value)),
            Err(error) => Err(in_plain_words(&error, &self.address, self.timeout)),
        }
    }

    /// Sends a command and returns the reply or the refusal. Use it when a refusal need not fail
    /// the run.
    pub fn ask(&mut self, command: &Cmd) -> Result<Reply> {
        self.send(&command.get_packed_command())?;
        self.receive()
    }

    pub fn query<T: redis::FromRedisValue>(&mut self, command: &Cmd) -> Result<T> {
        let value = self
            .ask(command)?
            .map_err(|refusal| self.explain(&refusal))?;
        redis::from_redis_value(value)
            .map_err(|error| failed!("Redis at {} gave a strange reply: {error}", self.address))
    }

    pub fn explain(&self, refusal: &Refusal) -> Error {
        let Refusal { code, detail } = refusal;
        let cause = match refusal.cause() {
            "OOM" => "is out of memory. Raise its maxmemory, or replay fewer keys",
            "NOAUTH" => {
                "needs a password. Put the password in the URL, as in redis://:PASSWORD@host"
            }
            "NOPERM" => {
                "does not allow this user a command or key. Give the user the rights that \
                 docs/redis.md lists"
            }
            "MOVED" | "ASK" | "TRYAGAIN" => {
                "has moved a slot to another node. Run again once the cluster has settled"
            }
            "CLUSTERDOWN" => "says that the cluster is down",
            "READONLY" => "is a read-only replica. Name its master",
            "NOSCRIPT" => "keeps losing the script: something is running SCRIPT FLUSH",
            _ => "refused a command",
        };
        failed!("Redis at {} {cause} ({code} {detail})", self.address)
    }
}

fn in_plain_words(error: &RedisError, address: &str, timeout: Duration) -> Error {
    let cause = if error.is_timeout() {
        format!(
            "did not answer within {}: it is frozen, overloaded or out of reach",
            approximate(timeout.into())
        )
    } else if error.is_connection_refusal() {
        "refused the connection. Check the host and port, and that the server is running".into()
    } else if error.to_string().contains("certificate") {
        format!(
            "has a certificate that is not trusted ({error}). For a private authority, set \
             SSL_CERT_FILE"
        )
    } else if error.is_connection_dropped() {
        format!(
            "closed the connection: it was stopped or killed, or it wants TLS (rediss://) \
             ({error})"
        )
    } else {
        format!("cannot be used: {}", printable(error.to_string()))
    };
    failed!("Redis at {address} {cause}")
}
