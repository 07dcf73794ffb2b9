//! What a block does with a request after the limiter. That matters where it redirects the request
//! to another location, and as evidence: a logged status can rule a block out.

use std::sync::Arc;

use ipnet::IpNet;

use super::open::Open;
use super::text::Template;

#[derive(Clone, Default)]
pub struct Handling {
    /// The `allow` and `deny` lines: whether each allows, and its network unless it is for all.
    pub access: Arc<[(bool, Option<IpNet>)]>,
    /// With `satisfy any`, an allowed address needs no password, and the other way round.
    pub satisfies_any: bool,
    pub asks_for_a_password: bool,
    pub auth_request: Option<String>,
    pub mirrors: Arc<[String]>,
    /// Code in another language that runs after the limiter, and may redirect the request.
    pub late_code: Option<Open>,
    pub try_files: Option<TryFiles>,
    pub content: Content,
    /// Whether an upstream's own statuses go to `error_page` too.
    pub intercepts_errors: bool,
    pub index: Index,
    pub lists_folders: bool,
    pub error_pages: Arc<[ErrorPage]>,
    pub has_recursive_error_pages: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Content {
    #[default]
    Files,
    /// Another server answers, as with `proxy_pass`.
    Upstream,
    /// A module answers, as with `empty_gif`.
    Module,
}

#[derive(Clone)]
pub struct TryFiles {
    /// Each path to try, and whether it must be a folder.
    pub paths: Vec<(Template, bool)>,
    /// Where the request goes if none exists: to a path, to a named location, or to `=404`.
    pub fallback: Template,
    pub doubt: usize,
}

#[derive(Clone, Default)]
pub struct Index {
    pub files: Arc<[Template]>,
    /// The place of the file that most likely exists.
    pub likeliest: usize,
    /// The doubt about which files exist.
    pub doubt: usize,
}

pub struct ErrorPage {
    pub status: u16,
    pub new_status: NewStatus,
    pub to: Template,
    /// Whether an upstream or a password check gave the status.
    pub if_it_happened: Open,
}

#[derive(Clone, Copy, PartialEq)]
pub enum NewStatus {
    Same,
    /// A lone `=` takes the status that the page itself gives.
    OfThePage,
    Given(u16),
}

impl Handling {
    pub fn error_page(&self, status: u16) -> Option<&ErrorPage> {
        self.error_pages.iter().find(|page| page.status == status)
    }

    /// How a request is handled inside an `if` or a `limit_except`, which do not inherit
    /// `try_files`.
    pub fn inside(&self) -> Self {
        Self {
            try_files: None,
            ..self.clone()
        }
    }
}
