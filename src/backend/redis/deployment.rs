//! The servers of one run, and which of them holds each key.

use std::str::FromStr;
use std::time::{Duration, Instant};

use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo, Value, cmd};

use super::link::Link;
use super::server::Server;
use super::slots::{SLOTS, shard_of_slot, slot_of};
use crate::backend::socket::PATIENCE;
use crate::model::random::random_secret;
use crate::model::text::printable;
use crate::model::{Error, Result, bad_input, failed};
use crate::system::interrupt;

/// A parsed Redis URL. It has no `Debug` or `Display`, since it may hold a password.
#[derive(Clone)]
pub struct RedisUrl(ConnectionInfo);

impl FromStr for RedisUrl {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let info = text.into_connection_info().map_err(|_| {
            bad_input!(
                "the Redis URL is not valid. Write redis://[USER:PASSWORD@]HOST:PORT, \
                 rediss:// for TLS, or unix:///PATH, and percent-encode any punctuation in the \
                 password"
            )
        })?;
        Ok(Self(info))
    }
}

pub struct Deployment {
    /// The server's name and version, such as "Redis 7.0.15", or `None` if it will not say.
    pub product: Option<String>,
    pub topology: Topology,
    /// The servers that ratesim started itself. The list is empty if the user named a server.
    pub private: Vec<Server>,
}

pub struct Topology {
    pub shards: Vec<ConnectionInfo>,
    /// The shard that owns each slot. This is empty for a standalone server.
    owners: Vec<u16>,
}

impl Deployment {
    /// Starts one server, or a cluster of `masters`.
    pub fn private(masters: Option<usize>) -> Result<Self> {
        let password = random_secret()?;
        let start = |_| Server::start(&password, masters.is_some());
        let private: Vec<Server> = (0..masters.unwrap_or(1))
            .map(start)
            .collect::<Result<_>>()?;
        let url =
            |server: &Server| format!("redis://:{password}@127.0.0.1:{}", server.port).parse();
        let urls: Vec<RedisUrl> = private.iter().map(url).collect::<Result<_>>()?;
        if masters.is_some() {
            form_cluster(&private, &urls)?;
        }
        Ok(Self {
            private,
            ..Self::named(&urls[0])?
        })
    }

    pub fn named(RedisUrl(info): &RedisUrl) -> Result<Self> {
        let mut link = Link::open(info, PATIENCE)?;
        let about: Option<String> = link
            .ask(cmd("INFO").arg("server"))?
            .ok()
            .and_then(|text| redis::from_redis_value(text).ok());
        let field = |name: &str| {
            Some(printable(
                about
                    .as_ref()?
                    .lines()
                    .find_map(|line| line.strip_prefix(name))?,
            ))
        };
        // Valkey gives a redis_version too, for old clients.
        let valkey = field("valkey_version:").map(|version| format!("Valkey {version}"));
        let product = valkey.or(field("redis_version:").map(|version| format!("Redis {version}")));
        Ok(Self {
            product,
            topology: Topology::discover(&mut link, info)?,
            private: Vec::new(),
        })
    }

    pub fn connect(&self, shard: usize) -> Result<Link> {
        Link::open(&self.topology.shards[shard], PATIENCE)
    }

    pub fn shards(&self) -> usize {
        self.topology.shards.len()
    }
}

/// Points the connection settings at another node, keeping the credentials and TLS.
pub fn at_node(info: &ConnectionInfo, host: &str, port: u16) -> ConnectionInfo {
    // A node that does not know its own address reports none, so the current host is kept.
    let named = |own: &str| {
        if matches!(host, "" | "?") {
            own.to_owned()
        } else {
            host.to_owned()
        }
    };
    info.clone().set_addr(match info.addr().clone() {
        ConnectionAddr::TcpTls {
            host,
            insecure,
            tls_params,
            ..
        } => ConnectionAddr::TcpTls {
            host: named(&host),
            port,
            insecure,
            tls_params,
        },
        ConnectionAddr::Tcp(host, _) => ConnectionAddr::Tcp(named(&host), port),
        _ => ConnectionAddr::Tcp(named("localhost"), port),
    })
}

impl Topology {
    fn discover(link: &mut Link, info: &ConnectionInfo) -> Result<Self> {
        let ranges = match link.ask(cmd("CLUSTER").arg("SLOTS"))? {
            Ok(ranges) => redis::from_redis_value::<Vec<Vec<Value>>>(ranges).unwrap_or_default(),
            Err(refusal) if refusal.code == "NOAUTH" => return Err(link.explain(&refusal)),
            Err(refusal) if refusal.code == "NOPERM" && behaves_as_cluster(link)? => {
                return Err(failed!(
                    "Redis at {} is a cluster, and does not allow this user CLUSTER SLOTS, \
                     which lists the nodes. Add +cluster|slots +asking to the user's rights \
                     (NOPERM {})",
                    info.addr(),
                    refusal.detail
                ));
            }
            Err(_) => {
                return Ok(Self {
                    shards: vec![info.clone()],
                    owners: Vec::new(),
                });
            }
        };
        let master_of = |range: &Vec<Value>| {
            let [
                Value::Int(first),
                Value::Int(last),
                Value::Array(master),
                ..,
            ] = &range[..]
            else {
                return None;
            };
            let [host, Value::Int(port), ..] = &master[..] else {
                return None;
            };
            let host: String = redis::from_redis_value_ref(host).unwrap_or_default();
            Some((*first as usize, *last as usize, host, *port as u16))
        };
        let mut ranges: Vec<_> = ranges.iter().filter_map(master_of).collect();
        ranges.sort();
        let mut shards = Vec::<ConnectionInfo>::new();
        let mut owners = Vec::new();
        for (first, last, host, port) in ranges {
            let node = at_node(info, &host, port);
            let shard = shards
                .iter()
                .take_while(|known| known.addr() != node.addr())
                .count();
            if shard == shards.len() {
                shards.push(node);
            }
            if first == owners.len() && last < SLOTS {
                owners.resize(last + 1, shard as u16);
            }
        }
        if owners.len() < SLOTS {
            return Err(failed!(
                "the cluster at {} does not serve every slot. Repair the cluster and run again",
                info.addr()
            ));
        }
        Ok(Self { shards, owners })
    }

    pub fn is_cluster(&self) -> bool {
        !self.owners.is_empty()
    }

    pub fn shard_of(&self, key: &[u8]) -> usize {
        if self.is_cluster() {
            self.owners[slot_of(key)].into()
        } else {
            0
        }
    }
}

/// Detects a cluster by a call on keys in different slots, which only a cluster refuses. The call
/// names no real script, so it runs nothing, and it needs no more rights than a replay.
fn behaves_as_cluster(link: &mut Link) -> Result<bool> {
    let no_script = "0".repeat(40);
    let reply = link.ask(
        cmd("EVALSHA")
            .arg(no_script)
            .arg(2)
            .arg("ratesim:{a}")
            .arg("ratesim:{b}"),
    )?;
    Ok(reply.is_err_and(|refusal| matches!(refusal.cause(), "CROSSSLOT" | "MOVED")))
}

fn form_cluster(servers: &[Server], urls: &[RedisUrl]) -> Result<()> {
    let mut links: Vec<Link> = urls
        .iter()
        .map(|url| Link::open(&url.0, PATIENCE))
        .collect::<Result<_>>()?;
    for (shard, link) in links.iter_mut().enumerate() {
        let slots: Vec<usize> = (0..SLOTS)
            .filter(|&slot| shard_of_slot(slot, servers.len()) == shard)
            .collect();
        link.query::<()>(cmd("CLUSTER").arg("ADDSLOTS").arg(slots))?;
        link.query::<()>(cmd("CLUSTER").arg("SET-CONFIG-EPOCH").arg(shard + 1))?;
        for other in &servers[..shard] {
            link.query::<()>(
                cmd("CLUSTER")
                    .arg("MEET")
                    .arg("127.0.0.1")
                    .arg(other.port)
                    .arg(other.bus_port),
            )?;
        }
    }
    let started = Instant::now();
    for link in &mut links {
        while !link
            .query::<String>(cmd("CLUSTER").arg("INFO"))?
            .contains("cluster_state:ok")
        {
            interrupt::check()?;
            if started.elapsed() > Duration::from_secs(30) {
                return Err(failed!(
                    "the private servers did not form a cluster within 30 s"
                ));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }
    Ok(())
}
