//! A Redis server that stands for the user's own.

use std::process::{Command, Stdio};

use super::{Running, free_port, installed, wait_until};

pub fn server_program() -> std::path::PathBuf {
    installed(&["redis-server", "valkey-server"])
}

pub struct Server {
    pub process: Running,
    pub port: u16,
    bus_port: u16,
    folder: tempfile::TempDir,
}

impl Server {
    /// `config` is lines of redis.conf. It listens on loopback and on a Unix socket.
    pub fn start(config: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let port = free_port();
        let bus_port = free_port();
        let socket = folder.path().join("socket");
        let config = format!(
            "bind 127.0.0.1\nport {port}\ncluster-port {bus_port}\nunixsocket {}\nsave \"\"\nlogfile log\n{}\n",
            socket.display(),
            config.replace("PORT", &port.to_string())
        );
        std::fs::write(folder.path().join("redis.conf"), &config).unwrap();
        let mut command = Command::new(server_program());
        let mut process = Running(
            command
                .arg("redis.conf")
                .current_dir(&folder)
                .stdout(Stdio::null())
                .spawn()
                .unwrap(),
        );
        let log = || std::fs::read_to_string(folder.path().join("log")).unwrap_or_default();
        wait_until("Redis starts", || {
            log().contains("Ready to accept") || process.0.try_wait().unwrap().is_some()
        });
        assert!(log().contains("Ready to accept"), "{config}{}", log());
        Self {
            process,
            port,
            bus_port,
            folder,
        }
    }

    pub fn cluster_of_two() -> [Self; 2] {
        let nodes = [(); 2].map(|()| Self::start("cluster-enabled yes"));
        nodes[0].ask::<()>("CLUSTER ADDSLOTSRANGE 0 8191");
        nodes[1].ask::<()>("CLUSTER ADDSLOTSRANGE 8192 16383");
        nodes[0].ask::<()>(&format!(
            "CLUSTER MEET 127.0.0.1 {} {}",
            nodes[1].port, nodes[1].bus_port
        ));
        let is_ready = |node: &Self| {
            node.ask::<String>("CLUSTER INFO")
                .contains("cluster_state:ok")
        };
        wait_until("the cluster forms", || nodes.iter().all(is_ready));
        nodes
    }

    /// `login` is empty, or such as `user:password@`.
    pub fn url(&self, login: &str) -> String {
        format!("redis://{login}127.0.0.1:{}", self.port)
    }

    pub fn socket_url(&self) -> String {
        format!("unix://{}", self.folder.path().join("socket").display())
    }

    pub fn try_ask<T: redis::FromRedisValue>(&self, command: &str) -> redis::RedisResult<T> {
        let mut words = redis::Cmd::new();
        words.arg(shlex::split(command).unwrap());
        words.query(&mut redis::Client::open(self.socket_url())?.get_connection()?)
    }

    #[track_caller]
    pub fn ask<T: redis::FromRedisValue>(&self, command: &str) -> T {
        self.try_ask(command).unwrap()
    }

    pub fn keys(&self) -> Vec<String> {
        self.ask("KEYS *")
    }
}
