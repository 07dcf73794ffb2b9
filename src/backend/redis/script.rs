//! Calls a policy's Lua script, and reads its reply.

use redis::{Value, cmd};

use super::Link;
use crate::model::{Decision, Micros, Result, failed};
use crate::policy::{Claim, Refusal, RuleId, RuleSet, Ruling, Settlement};

pub struct Script {
    set: RuleSet,
    sha: String,
    ttl_ms: Option<u64>,
}

impl Script {
    /// Loads the script into the server. With no `ttl_ms`, keys expire as they do in production,
    /// soon after their state stops mattering.
    pub fn load(link: &mut Link, set: RuleSet, ttl_ms: Option<u64>) -> Result<Self> {
        let mut script = Self {
            set,
            sha: String::new(),
            ttl_ms,
        };
        script.sha = script.send_text(link)?;
        Ok(script)
    }

    /// Returns the text's SHA-1. Call it again after a restart or a SCRIPT FLUSH.
    pub fn send_text(&self, link: &mut Link) -> Result<String> {
        link.query(cmd("SCRIPT").arg("LOAD").arg(self.set.shortest_script()))
    }

    /// Appends one call. With no `now`, the script reads the server's clock.
    pub fn encode(
        &self,
        out: &mut Vec<u8>,
        keys: &[impl AsRef<str>],
        claims: &[Claim],
        settlement: Option<Settlement>,
        now: Option<Micros>,
    ) {
        let mut call = cmd("EVALSHA");
        call.arg(&self.sha).arg(keys.len());
        for key in keys {
            call.arg(key.as_ref());
        }
        self.set
            .script_arguments(claims, settlement, now, self.ttl_ms, &mut |argument| {
                call.arg(argument);
            });
        call.write_packed_command(out);
    }

    /// Asks for a decision on one request of cost 1 under the first rule, on the server's clock.
    pub fn decide(&self, link: &mut Link, key: &str) -> Result<Decision> {
        let mut call = Vec::new();
        self.encode(
            &mut call,
            &[key],
            &[Claim::alone(&self.set.terms[0], 1)],
            None,
            None,
        );
        link.send(&call)?;
        let mut reply = link.receive()?;
        // Only NOSCRIPT is retried, since after that error the call is sure not to have run.
        if reply
            .as_ref()
            .is_err_and(|refusal| refusal.code == "NOSCRIPT")
        {
            self.send_text(link)?;
            link.send(&call)?;
            reply = link.receive()?;
        }
        Ok(self
            .decode(&reply.map_err(|refusal| link.explain(&refusal))?)?
            .decision)
    }

    pub fn decode(&self, reply: &Value) -> Result<Ruling> {
        self.ruling_in(reply)
            .ok_or_else(|| failed!("the script's reply is not a decision: {reply:?}"))
    }

    fn ruling_in(&self, reply: &Value) -> Option<Ruling> {
        use Value::Int;
        // A settlement has no ruling.
        if *reply == Value::Okay {
            return Some(Ruling::UNLIMITED);
        }
        let [
            Int(accepted),
            Int(delay),
            Int(remaining),
            retry_after,
            Int(reset),
            about_rules @ ..,
        ] = reply.as_sequence()?
        else {
            return None;
        };
        let decision = Decision {
            accepted: *accepted == 1,
            delay_us: *delay as u64,
            remaining: *remaining as u64,
            retry_after_us: if let Int(wait) = retry_after {
                Some(*wait as u64)
            } else {
                None
            },
            reset_us: *reset as u64,
        };
        // One algorithm's script has no rules to name.
        let [tightest, _capacity, refusing, ..] = about_rules else {
            return about_rules
                .is_empty()
                .then(|| Ruling::of_only_rule(decision));
        };
        let refusal = match refusing.as_sequence()? {
            [] => None,
            [first, others @ ..] => Some(Refusal {
                rule: self.rule_named(first)?,
                is_alone: others.is_empty(),
            }),
        };
        Some(Ruling {
            decision,
            refusal,
            tightest: Some(self.rule_named(tightest)?),
        })
    }

    fn rule_named(&self, name: &Value) -> Option<RuleId> {
        let Value::BulkString(name) = name else {
            return None;
        };
        let place = self
            .set
            .policy
            .rules()
            .iter()
            .position(|rule| rule.name.as_bytes() == name)?;
        Some(place as RuleId)
    }
}
