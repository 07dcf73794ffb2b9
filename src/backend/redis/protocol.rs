//! How a replay's calls are put to Redis: a bare limit through its algorithm's script, and rules
//! through one script for them all.

use foldhash::HashMap;
use redis::{Value, cmd};

use super::script::push_argument;
use super::{Keyspace, Link, Script, decision_from};
use crate::backend::store::{Call, Calls};
use crate::model::{Decision, Result, failed};
use crate::rules::{Claim, Refusal, RuleId, Ruling};

/// The names of the Redis keys that hold one account.
pub struct KeyNames {
    pub state: String,
    pub ban: Option<String>,
}

impl KeyNames {
    /// Rules that share a key share its hash tag, and so its shard.
    pub fn of(claim: &Claim, calls: &Calls, keyspace: &Keyspace) -> Self {
        let mut state = keyspace.name(calls.key_name(claim));
        if !calls.selector.set.book.is_plain() {
            state += &format!(":{}", claim.rule);
        }
        Self {
            ban: claim.terms.ban.map(|_| format!("{state}:ban")),
            state,
        }
    }

    pub fn all(self) -> impl Iterator<Item = String> {
        std::iter::once(self.state).chain(self.ban)
    }
}

pub struct Protocol<'a> {
    calls: Calls<'a>,
    keyspace: &'a Keyspace,
    script: Loaded<'a>,
}

enum Loaded<'a> {
    Bare(Script),
    Rules {
        sha: String,
        ids: HashMap<&'a [u8], RuleId>,
    },
}

impl<'a> Protocol<'a> {
    /// Loads the script into the server. Call it again if the server has forgotten the script.
    pub fn load(link: &mut Link, calls: Calls<'a>, keyspace: &'a Keyspace) -> Result<Self> {
        let set = calls.selector.set;
        let script = match set.book.is_plain() {
            true => Loaded::Bare(Script::load(link, set.lead(), Some(keyspace.ttl_ms()))?),
            false => Loaded::Rules {
                sha: link.query(cmd("SCRIPT").arg("LOAD").arg(set.script()))?,
                ids: calls
                    .selector
                    .rule_ids()
                    .map(|rule| (set.name_of(rule).as_bytes(), rule))
                    .collect(),
            },
        };
        Ok(Self {
            calls,
            keyspace,
            script,
        })
    }

    pub fn encode(&self, out: &mut Vec<u8>, call: &Call) {
        let claims = self.calls.claims(call);
        let names = |claim| KeyNames::of(claim, &self.calls, self.keyspace);
        let sha = match &self.script {
            Loaded::Bare(script) => {
                return script.encode(
                    out,
                    &names(&claims[0]).state,
                    claims[0].cost,
                    Some(call.stamp),
                );
            }
            Loaded::Rules { sha, .. } => sha,
        };
        let keys: Vec<String> = claims.iter().flat_map(|claim| names(claim).all()).collect();
        let mut arguments = vec!["EVALSHA".into(), sha.clone(), keys.len().to_string()];
        arguments.extend(keys);
        arguments.extend([call.stamp.to_string(), self.keyspace.ttl_ms().to_string()]);
        for claim in &claims {
            arguments.extend([
                self.calls
                    .selector
                    .set
                    .name_in_script(claim.rule, claim.terms),
                match claim.terms.is_concurrent() {
                    true => claim.duration.to_string(),
                    false => claim.cost.to_string(),
                },
            ]);
        }
        out.extend(format!("*{}\r\n", arguments.len()).bytes());
        arguments
            .iter()
            .for_each(|argument| push_argument(out, argument.as_bytes()));
    }

    pub fn decode(&self, reply: &Value) -> Result<Ruling> {
        let Loaded::Rules { ids, .. } = &self.script else {
            return decision_from(reply).map(Ruling::of_only_rule);
        };
        let rule = |name: &Value| match name {
            Value::BulkString(name) => ids.get(&name[..]).copied(),
            _ => None,
        };
        let ruling = || {
            let (fields, [tightest, _capacity, refusing]) =
                reply.as_sequence()?.split_last_chunk()?;
            let decision: Decision = decision_from(&Value::Array(fields.to_vec())).ok()?;
            let refusal = match refusing.as_sequence()? {
                [] => None,
                [first, others @ ..] => Some(Refusal {
                    rule: rule(first)?,
                    is_alone: others.is_empty(),
                }),
            };
            Some(Ruling {
                decision,
                refusal,
                tightest: Some(rule(tightest)?),
            })
        };
        ruling().ok_or_else(|| failed!("the script's reply is not a decision: {reply:?}"))
    }
}
