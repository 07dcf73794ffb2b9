//! Calls an algorithm's Lua script, and reads its reply.

use redis::{Value, cmd};

use super::Link;
use crate::model::{Decision, Micros, Result, failed};
use crate::rules::Rule;

pub struct Script {
    rule: Rule,
    /// The encoded arguments that are the same in every call: before the key, after it, and at the
    /// end.
    fixed: [Vec<u8>; 3],
}

pub(super) fn push_argument(out: &mut Vec<u8>, argument: &[u8]) {
    for part in [
        b"$",
        itoa::Buffer::new().format(argument.len()).as_bytes(),
        b"\r\n",
        argument,
        b"\r\n",
    ] {
        out.extend_from_slice(part);
    }
}

impl Script {
    /// Loads the script into the server. With no `ttl_ms`, keys expire as they do in production,
    /// soon after their state stops mattering.
    pub fn load(link: &mut Link, rule: Rule, ttl_ms: Option<u64>) -> Result<Self> {
        let sha = send_text(link, rule)?;
        let policy = rule.policy;
        let mut fixed = [b"*12\r\n".to_vec(), Vec::new(), Vec::new()];
        let arguments = [
            vec!["EVALSHA".into(), sha, "1".into()],
            [policy.limit, policy.window.0, policy.burst]
                .map(|number| number.to_string())
                .into(),
            vec![
                ttl_ms.map(|ttl| ttl.to_string()).unwrap_or_default(),
                policy.sub_windows.to_string(),
                policy.at_once.to_string(),
            ],
        ];
        for (out, arguments) in fixed.iter_mut().zip(arguments) {
            arguments
                .iter()
                .for_each(|argument| push_argument(out, argument.as_bytes()));
        }
        Ok(Self { rule, fixed })
    }

    /// Loads the script again, after a restart or a SCRIPT FLUSH has made the server forget it.
    pub fn reload(&self, link: &mut Link) -> Result<()> {
        send_text(link, self.rule).map(drop)
    }

    /// Appends one call. With no `now`, the script reads the server's clock.
    pub fn encode(&self, out: &mut Vec<u8>, key: &str, cost: u64, now: Option<Micros>) {
        let mut number = itoa::Buffer::new();
        out.extend_from_slice(&self.fixed[0]);
        push_argument(out, key.as_bytes());
        out.extend_from_slice(&self.fixed[1]);
        push_argument(out, number.format(cost).as_bytes());
        push_argument(out, now.map_or("", |now| number.format(now.0)).as_bytes());
        out.extend_from_slice(&self.fixed[2]);
    }
}

fn send_text(link: &mut Link, rule: Rule) -> Result<String> {
    link.query(cmd("SCRIPT").arg("LOAD").arg(rule.algorithm.script()))
}

pub fn decision_from(reply: &Value) -> Result<Decision> {
    use Value::Int;
    match reply.as_sequence() {
        Some(
            &[
                Int(accepted),
                Int(delay),
                Int(remaining),
                ref retry_after,
                Int(reset),
            ],
        ) => Ok(Decision {
            accepted: accepted == 1,
            delay_us: delay as u64,
            remaining: remaining as u64,
            retry_after_us: if let Int(wait) = retry_after {
                Some(*wait as u64)
            } else {
                None
            },
            reset_us: reset as u64,
        }),
        _ => Err(failed!("the script's reply is not a decision: {reply:?}")),
    }
}
