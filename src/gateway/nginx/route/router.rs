//! Takes a request through the configuration, as far as `limit_req`.

use super::location::Found;
use super::request::Request;
use super::script::run_script;
use crate::gateway::nginx::config::{Block, Configuration, Ending, Server, Unlogged};
use crate::trace::extras::{Doubt, Routed, Router};

/// nginx gives up after this many searches for a location.
const MOST_SEARCHES: usize = 10;
const LONGEST_KEY: usize = 65_535;

/// nginx gives these statuses to a request that it cannot read, before any limit. An application
/// may give them too.
const EARLY_STATUSES: [&[u8]; 3] = [b"400", b"413", b"414"];

/// Whether nginx answers a request with this method at once, with 400 or 405.
fn is_turned_away(method: &[u8]) -> bool {
    let is_sound = |byte: &u8| byte.is_ascii_uppercase() || b"_-".contains(byte);
    [&b"TRACE"[..], b"CONNECT"].contains(&method) || !method.iter().all(is_sound)
}

impl Router for Configuration {
    fn fields(&self) -> &[String] {
        &self.fields
    }

    fn route_count(&self) -> usize {
        self.routes.len()
    }

    fn key_count(&self) -> usize {
        self.keys.len()
    }

    fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    fn route<'a>(&self, field: &dyn Fn(usize) -> Option<&'a [u8]>, client: &'a [u8]) -> Routed {
        let Some(mut request) = Request::new(self, field, client) else {
            return Routed::default();
        };
        if request.given(&self.method).is_some_and(is_turned_away) {
            return Routed::default();
        }
        request.doubts.extend(&self.always_in_doubt);
        let server = self.servers.choose(request.given(&self.port), &mut request);
        request.server_name = &server.name;
        let (block, status) = self.last_block(server, &mut request);
        let route = status.is_none().then_some(block.route);
        let keys = route.map_or(Vec::new(), |route| self.keys_on(route, &mut request));
        if route.is_some() {
            request.doubts.extend(&block.doubts);
        }
        if keys.is_empty() {
            self.note_detours(server, block, status, &mut request);
        } else {
            self.note_unseen(block, &mut request);
        }
        Routed {
            route,
            keys,
            doubts: request.doubts,
        }
    }
}

impl Configuration {
    /// The block that the request ends in, and its status if it is answered before the limiter.
    fn last_block<'c>(
        &'c self,
        server: &'c Server,
        request: &mut Request<'c, '_>,
    ) -> (&'c Block, Option<u16>) {
        let mut block = &server.block;
        let mut ending = run_script(&block.script, request);
        let mut is_rewritten = ending == Ending::SearchAgain;
        if let Ending::Answered(status) = ending {
            return (block, Some(status));
        }
        if server
            .block
            .any(&|inner| inner.route != block.route || !inner.script.is_empty())
        {
            request.use_target();
        }
        for _ in 0..=MOST_SEARCHES {
            block = match server.block.find(&request.path.clone(), request) {
                Found::Final(block) | Found::Prefix(block) => block,
                Found::AddsSlash => return (block, Some(301)),
            };
            if block.is_internal && !is_rewritten {
                return (block, Some(404));
            }
            let runs_script =
                !std::ptr::eq(block, &server.block) && self.has_a_usual_method(block, request);
            ending = if runs_script {
                run_script(&block.script, request)
            } else {
                Ending::Stay
            };
            match ending {
                Ending::Stay => return (block, None),
                Ending::Answered(status) => return (block, Some(status)),
                Ending::SearchAgain => is_rewritten = true,
            }
        }
        (block, Some(500))
    }

    fn has_a_usual_method<'c>(&'c self, block: &Block, request: &mut Request<'c, '_>) -> bool {
        let methods = block
            .usual_methods
            .as_ref()
            .filter(|_| !block.script.is_empty());
        methods.is_none_or(|methods| {
            let own = request.input(&self.method);
            methods.iter().any(|method| method.as_bytes() == own)
        })
    }

    fn keys_on(&self, route: usize, request: &mut Request) -> Vec<(usize, Vec<u8>)> {
        let mut keys: Vec<(usize, Vec<u8>)> = Vec::new();
        for used in &self.routes[route].uses {
            let number = self.zones[usize::from(used.rule)].key;
            if keys.iter().all(|(known, _)| *known != number) {
                keys.push((number, request.text(&self.keys[number])));
            }
        }
        keys.retain(|(_, key)| (1..=LONGEST_KEY).contains(&key.len()));
        keys.iter_mut()
            .for_each(|(_, key)| request.spell_out_address(key));
        keys
    }

    /// Adds the doubts that only a request which meets a limit has.
    fn note_unseen<'c>(&'c self, block: &Block, request: &mut Request<'c, '_>) {
        let status = request.given(&self.status);
        let may_be_early = status.is_some_and(|status| EARLY_STATUSES.contains(&status));
        let uses = &self.routes[block.route].uses;
        let shares_a_zone =
            |unlogged: &&Unlogged| uses.iter().any(|used| unlogged.zones.contains(&used.rule));
        let unlogged = self.unlogged.iter().filter(shares_a_zone);
        request
            .doubts
            .extend(unlogged.map(|unlogged| unlogged.doubt));
        if may_be_early {
            request.doubts.push(self.if_answered_early);
        }
        request.doubts.extend(block.if_refused);
    }

    /// Adds a doubt for each detour that could take the request to a limiter.
    fn note_detours(
        &self,
        server: &Server,
        block: &Block,
        status: Option<u16>,
        request: &mut Request,
    ) {
        for detour in &block.detours {
            let is_possible = match status {
                Some(status) => detour.statuses.contains(&status),
                None => !detour.is_an_index() || request.path.ends_with(b"/") && !block.is_proxied,
            };
            if !is_possible {
                continue;
            }
            // Trying the detour may raise doubts of its own, which are dropped afterwards.
            let doubts = request.doubts.len();
            let to = request.text(&detour.to);
            let reached = match server.block.find(&to, request) {
                _ if to.starts_with(b"@") => server.block.named(&to),
                Found::Final(block) | Found::Prefix(block) => Some(block),
                Found::AddsSlash => None,
            };
            let is_limited =
                reached.is_some_and(|block| !self.keys_on(block.route, request).is_empty());
            request.doubts.truncate(doubts);
            if is_limited {
                request.doubts.push(detour.doubt);
            }
        }
    }
}
