//! The server's address, and the headers that the user wants sent to it.

use std::fmt;
use std::str::FromStr;

use ureq::http::{HeaderName, Uri};

use crate::model::text::quoted;
use crate::model::{Error, Result, bad_input};

#[derive(Clone)]
pub struct Target(Uri);

impl Target {
    /// The URL is parsed here and not by clap, whose error would repeat a password in the URL.
    pub fn new(url: &str) -> Result<Self> {
        let is_http = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https"));
        let uri = url.parse().ok().filter(is_http);
        uri.map(Self)
            .ok_or_else(|| bad_input!("write the whole URL, such as http://127.0.0.1:8080/api"))
    }

    pub fn host(&self) -> &str {
        self.0.host().unwrap_or_default()
    }

    pub fn port(&self) -> &str {
        let authority = self
            .0
            .authority()
            .map_or("", |authority| authority.as_str());
        match (self.0.port(), self.0.scheme_str()) {
            (Some(_), _) => authority.rsplit(':').next().unwrap_or_default(),
            (None, Some("https")) => "443",
            (None, _) => "80",
        }
    }

    /// The path and the query.
    pub fn resource(&self) -> &str {
        self.0.path_and_query().map_or("/", |both| both.as_str())
    }

    /// Another resource on the same server. Whatever the path holds, it cannot lead to another
    /// host.
    pub fn with_resource(&self, resource: &[u8]) -> Option<Uri> {
        let mut parts = self.0.clone().into_parts();
        parts.path_and_query = Some(resource.try_into().ok()?);
        Uri::from_parts(parts)
            .ok()
            .filter(|_| resource.starts_with(b"/"))
    }
}

/// The displayed address leaves out the login and the query, which may hold secrets.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = self.0.scheme_str().unwrap_or_default();
        let port = self
            .0
            .port()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        write!(f, "{scheme}://{}{port}{}", self.host(), self.0.path())
    }
}

pub fn header_name(text: &str) -> Result<HeaderName> {
    let malformed = |_| bad_input!("{} is not a header's name, such as X-Api-Key", quoted(text));
    text.trim().parse().map_err(malformed)
}

/// A header written as `Name: text`. The text may hold one `{field}` of a trace.
#[derive(Clone)]
pub struct Header {
    pub name: HeaderName,
    pub before: String,
    pub field: Option<String>,
    pub after: String,
}

impl Header {
    pub fn of_field(name: HeaderName, field: &str) -> Self {
        Self {
            name,
            before: String::new(),
            field: Some(field.into()),
            after: String::new(),
        }
    }
}

impl FromStr for Header {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, value) = text
            .split_once(':')
            .ok_or_else(|| bad_input!("write a header as 'Name: text' or 'Name: {{field}}'"))?;
        let value = value.trim();
        let around_a_field = value.split_once('{').and_then(|(before, rest)| {
            let (field, after) = rest
                .split_once('}')
                .filter(|(field, _)| !field.contains('"'))?;
            Some((before, Some(field), after))
        });
        let (before, field, after) = around_a_field.unwrap_or((value, None, ""));
        Ok(Self {
            name: header_name(name)?,
            before: before.into(),
            field: field.map(Into::into),
            after: after.into(),
        })
    }
}
