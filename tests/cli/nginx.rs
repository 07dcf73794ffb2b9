//! An exported policy on real nginx.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::{Running, Sandbox, installed, wait_until};

/// At one request per 2.5 s with a burst of 3, no decision changes within a second either way.
const POLICY: &str = "--limit 24/1m --burst 3";
const TRACE: [(u64, &str, usize); 4] = [(0, "a", 5), (1250, "b", 1), (3750, "a", 3), (6250, "a", 2)];

fn start_nginx(sandbox: &Sandbox) -> Running {
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|name| format!("{name}_temp_path tmp;"))
        .concat();
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}}\n\
         http {{ access_log off; {folders} include exported.conf; server {{ listen unix:{}; root .; }} }}",
        sandbox.path("socket").display()
    );
    sandbox.write("nginx.conf", config).write("page", "hello");
    let mut command = Command::new(installed(&["nginx"]));
    let nginx = Running(
        command.arg("-p").arg(sandbox.path("")).args(["-e", "log", "-c", "nginx.conf"]).spawn().unwrap(),
    );
    wait_until("nginx starts", || UnixStream::connect(sandbox.path("socket")).is_ok());
    nginx
}

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn nginx_accepts_and_queues_what_ratesim_predicts() {
    for (algorithm, keys, zone, refusals) in [
        ("token-bucket", "", "--zone-key '$http_x_key'", 5),
        ("leaky-bucket", "", "--zone-key '$http_x_key'", 5),
        ("token-bucket", "--scope global", "--scope global", 6),
    ] {
        let (sandbox, policy) = (Sandbox::new(), format!("{POLICY} --algorithm {algorithm}"));
        let rows = TRACE.map(|(time, key, count)| format!("{time},{key}\n").repeat(count));
        sandbox
            .write("t.csv", format!("time_ms,key\n{}", rows.concat()))
            .in_memory(&format!("t.csv {policy} {keys} --decisions d.csv"));
        let exported = sandbox.run(&format!("export --for nginx {policy} {zone}")).done().stdout;
        let _nginx = start_nginx(sandbox.write("exported.conf", exported));

        let start = Instant::now();
        let send = |time: u64, key: &str| {
            let due = start + Duration::from_millis(time);
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            let (mut stream, mut reply) =
                (UnixStream::connect(sandbox.path("socket")).unwrap(), String::new());
            write!(stream, "GET /page HTTP/1.0\r\nX-Key: {key}\r\n\r\n").unwrap();
            stream.read_to_string(&mut reply).unwrap();
            (time, key.to_owned(), reply[9..12].to_owned(), due.elapsed().as_micros() as u64)
        };
        let mut found: Vec<_> = std::thread::scope(|scope| {
            let each = TRACE.iter().flat_map(|&(time, key, count)| vec![(time, key); count]);
            let clients: Vec<_> = each.map(|(time, key)| scope.spawn(move || send(time, key))).collect();
            clients.into_iter().map(|client| client.join().unwrap()).collect()
        });
        found.sort();
        for ((.., status, waited), predicted) in found.iter().zip(sandbox.rows("d.csv")) {
            assert_eq!(*status, predicted["http_status"], "{algorithm}: {found:?}");
            assert!(waited + 1_000_000 >= predicted["delay_us"].parse().unwrap(), "{algorithm}: {found:?}");
        }
        assert_eq!(found.iter().filter(|(.., status, _)| status == "429").count(), refusals);
    }
}
