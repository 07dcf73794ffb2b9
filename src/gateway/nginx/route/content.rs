//! What happens to a request after the limiter: the checks on access, `try_files`, and the answer.

use super::phases::{Answer, Phase};
use super::request::Request;
use super::text::Text;
use crate::gateway::nginx::config::{
    Content, ErrorPage, FileKind, Files, Handling, NewStatus, Rates, TryFiles,
};
use crate::model::random::stable_hash;
use crate::trace::field::parse_address;

/// nginx gives these itself when an upstream fails.
const UPSTREAM_FAILURES: [u16; 3] = [500, 502, 504];

fn has_an_extension(path: &[u8]) -> bool {
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let extension = memchr::memrchr(b'.', name).map(|dot| &name[dot + 1..]);
    extension.is_some_and(|extension| {
        extension.len() <= 11
            && extension.iter().all(u8::is_ascii_alphanumeric)
            && extension.iter().any(u8::is_ascii_alphabetic)
    })
}

impl<'a> Request<'a> {
    pub fn handle(&mut self, handling: &'a Handling) -> Phase<'a> {
        if !self.is_a_subrequest {
            if let Some(status) = self.check_access(handling) {
                return self.fail(status, handling);
            }
            let with_query = |mirror: &'a String| (mirror.as_str(), self.query.clone());
            self.mirrors.extend(handling.mirrors.iter().map(with_query));
        }
        if let Some(code) = &handling.late_code {
            let hidden = &self.server.hidden_limits;
            if let Some(index) = self.guesser.settle(code, 1 + hidden.len()).checked_sub(1) {
                self.meet(hidden[index]);
                return Phase::Answered(Answer::Anything);
            }
        }
        if let Some(elsewhere) = handling
            .try_files
            .as_ref()
            .and_then(|try_files| self.try_files(try_files, handling))
        {
            return elsewhere;
        }
        match handling.content {
            Content::Files if handling.late_code.is_none() => self.serve_a_file(handling),
            Content::Files | Content::Module => self.send(Answer::Anything),
            Content::Upstream => {
                if let Some((limits, open)) = &self.server.behind_an_upstream
                    && let Some(index) = self.guesser.settle(open, 1 + limits.len()).checked_sub(1)
                {
                    self.meet(limits[index]);
                    return Phase::Answered(Answer::Anything);
                }
                let can_happen =
                    |status| UPSTREAM_FAILURES.contains(&status) || handling.intercepts_errors;
                match self.guess_an_error(handling, can_happen) {
                    Some(status) => self.fail(status, handling),
                    // An upstream that fails replaces even the status that an `error_page` keeps.
                    None => Phase::Answered(Answer::Anything),
                }
            }
        }
    }

    /// Returns the status with which access is refused, if it is.
    fn check_access(&mut self, handling: &'a Handling) -> Option<u16> {
        let address = parse_address(&self.address.bytes);
        if handling.access.iter().any(|(_, network)| network.is_some()) {
            self.is_personal.set(true);
        }
        let mut lines = handling.access.iter();
        let line = lines.find(|(_, network)| {
            network.is_none_or(|network| address.is_some_and(|address| network.contains(&address)))
        });
        let is_allowed = line.map(|&(allows, _)| allows);
        let has_auth = handling.asks_for_a_password || handling.auth_request.is_some();
        match is_allowed {
            Some(true) if handling.satisfies_any => return None,
            Some(false) if !handling.satisfies_any || !has_auth => return Some(403),
            _ if !has_auth => return None,
            _ => {}
        }
        self.may_be_unauthorised = true;
        // The password comes first, and may settle it without the other check.
        if handling.asks_for_a_password && handling.auth_request.is_some() {
            if handling.satisfies_any {
                if self.guesser.settle(&self.configuration.if_denied, 2) == 1 {
                    return None;
                }
            } else if let Some(status @ 401) = self.guess_a_denial(handling) {
                return Some(status);
            }
        }
        let answer = handling
            .auth_request
            .as_ref()
            .map(|path| self.subrequest(path, Text::default(), Rates::in_an_auth_request));
        match answer {
            Some(Answer::Exactly(200..300) | Answer::File) if !handling.asks_for_a_password => None,
            Some(Answer::Exactly(status @ (401 | 403))) if !handling.satisfies_any => Some(status),
            Some(Answer::Exactly(status @ 300..)) if !matches!(status, 401 | 403) => Some(500),
            _ => self.guess_a_denial(handling),
        }
    }

    /// Guesses whether a check that the log does not show has refused access.
    fn guess_a_denial(&mut self, handling: &'a Handling) -> Option<u16> {
        let can_happen = |status| {
            matches!(status, 401 | 403) || status == 500 && handling.auth_request.is_some()
        };
        if let Some(status) = self.guess_an_error(handling, can_happen) {
            return Some(status);
        }
        let answers = match self.logged_status() {
            Some(status @ (401 | 403)) => [Some(status), None],
            Some(500) if handling.auth_request.is_some() => [Some(500), None],
            Some(_) => return None,
            None => [None, Some(401)],
        };
        answers[self.guesser.settle(&self.configuration.if_denied, 2)]
    }

    /// nginx gets to a mirror's request only after the client's own has been through its redirects.
    pub fn send_mirrors(&mut self) {
        for (path, query) in std::mem::take(&mut self.mirrors) {
            self.subrequest(path, query, Rates::in_a_mirror);
        }
    }

    /// Takes a request of nginx's own through the server. Limits that it meets count for the
    /// client's request, as `changed` makes them.
    fn subrequest(&mut self, path: &str, query: Text, changed: fn(&Rates) -> Rates) -> Answer {
        let had_rates = self.met.applied.rates != 0;
        let own_place = (
            std::mem::replace(&mut self.path, Text::known(path)),
            std::mem::replace(&mut self.query, query),
            std::mem::take(&mut self.groups),
            self.method.clone(),
        );
        let own_state = (
            self.is_internal,
            self.is_path_final,
            self.path_changes_left,
            self.error_status.take(),
            self.takes_error_pages,
        );
        self.is_a_subrequest = true;
        self.is_internal = true;
        self.is_path_final = false;
        self.takes_error_pages = true;
        let answer = self.walk_from(Phase::ServerScript);
        self.is_a_subrequest = false;
        (self.path, self.query, self.groups, self.method) = own_place;
        (
            self.is_internal,
            self.is_path_final,
            self.path_changes_left,
            self.error_status,
            self.takes_error_pages,
        ) = own_state;
        let rates = &mut self.met.applied.rates;
        if !had_rates && *rates != 0 {
            *rates = self
                .configuration
                .limits
                .variant(*rates, changed)
                .unwrap_or(*rates);
        }
        answer
    }

    /// Guesses whether something outside nginx gave a status that has an `error_page`.
    fn guess_an_error(
        &mut self,
        handling: &'a Handling,
        can_happen: impl Fn(u16) -> bool,
    ) -> Option<u16> {
        let logged = self.logged_status();
        let is_possible = |page: &&ErrorPage| self.takes_error_pages && can_happen(page.status);
        let pages: Vec<&ErrorPage> = handling.error_pages.iter().filter(is_possible).collect();
        let open = pages.first()?.if_it_happened;
        let shows_in_the_log =
            |page: &&&ErrorPage| page.new_status == NewStatus::Same && Some(page.status) == logged;
        if let Some(page) = pages.iter().find(shows_in_the_log) {
            return Some(page.status);
        }
        // One status stands for all that have the same page.
        let mut statuses = vec![None];
        for same in pages
            .chunk_by(|one, other| one.if_it_happened.question == other.if_it_happened.question)
        {
            statuses.push(Some(same[0].status));
        }
        statuses[self.guesser.settle(&open, statuses.len())]
    }

    /// Whether a file or a folder exists. Most likely, the request's own path is a file if it has an
    /// extension, and only the root is a folder.
    pub fn exists(&mut self, kind: FileKind, path: &[u8], doubt: usize) -> bool {
        let is_likely = match kind {
            FileKind::File => path.ends_with(&self.path.bytes) && has_an_extension(path),
            FileKind::Folder => matches!(path, b"" | b"/"),
        };
        self.exists_if_likely(kind, path, is_likely, doubt)
    }

    fn exists_if_likely(
        &mut self,
        kind: FileKind,
        path: &[u8],
        is_likely: bool,
        doubt: usize,
    ) -> bool {
        let name = match (kind, path.strip_suffix(b"/")) {
            (FileKind::File, Some(_)) => return false,
            (FileKind::File, None) => path.to_vec(),
            (FileKind::Folder, folder) => [folder.unwrap_or(path), b"/"].concat(),
        };
        match &self.configuration.files {
            Files::Unknown => self.guesser.is_so(stable_hash(&name), doubt, is_likely),
            Files::ByExtension => is_likely,
            Files::None => false,
            Files::Matching(regex) => name == b"/" || regex.is_match(&name),
        }
    }

    /// Returns where the request goes if none of the paths exists.
    fn try_files(&mut self, try_files: &TryFiles, handling: &'a Handling) -> Option<Phase<'a>> {
        for (template, is_a_folder) in &try_files.paths {
            let path = self.text(template);
            let kind = if *is_a_folder {
                FileKind::Folder
            } else {
                FileKind::File
            };
            if self.exists(kind, &path.bytes, try_files.doubt) {
                self.path = path;
                return None;
            }
        }
        let fallback = self.text(&try_files.fallback);
        let status = fallback
            .bytes
            .strip_prefix(b"=")
            .and_then(|status| str::from_utf8(status).ok()?.parse().ok());
        Some(match status {
            Some(status @ (408 | 444 | 499)) => Phase::Answered(Answer::Exactly(status)),
            Some(status) => self.fail(status, handling),
            None => self.redirect(&fallback, handling),
        })
    }

    fn serve_a_file(&mut self, handling: &'a Handling) -> Phase<'a> {
        if !self.is_a_subrequest && !self.has_one_of(&["GET", "HEAD", "POST"]) {
            return self.fail(405, handling);
        }
        if self.path.bytes.ends_with(b"/") {
            return self.serve_a_folder(handling);
        }
        let path = self.path.bytes.clone();
        let doubt = handling.index.doubt;
        if self.exists(FileKind::File, &path, doubt) {
            if !self.is_a_subrequest && self.has_one_of(&["POST"]) {
                return self.fail(405, handling);
            }
            return self.send(Answer::File);
        }
        let status = if self.exists(FileKind::Folder, &path, doubt) {
            301
        } else {
            404
        };
        self.fail(status, handling)
    }

    /// Redirects to the first index file that exists.
    fn serve_a_folder(&mut self, handling: &'a Handling) -> Phase<'a> {
        let index = &handling.index;
        let folder = self.path.clone();
        for (place, file) in index.files.iter().enumerate() {
            let file = self.text(file);
            if file.bytes.starts_with(b"/") {
                self.path = file;
                return self.redirect_to_the_path();
            }
            if !self.exists_if_likely(FileKind::Folder, &folder.bytes, true, index.doubt) {
                return self.fail(404, handling);
            }
            let mut path = folder.clone();
            path.append(&file);
            if self.exists_if_likely(
                FileKind::File,
                &path.bytes,
                place == index.likeliest,
                index.doubt,
            ) {
                self.path = path;
                return self.redirect_to_the_path();
            }
        }
        if handling.lists_folders && !self.has_one_of(&["POST"]) {
            return self.send(Answer::File);
        }
        self.fail(403, handling)
    }
}
