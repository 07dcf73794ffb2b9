//! Finds the files that an `include` names: in the output of `nginx -T`, in a configuration that is
//! installed on this machine, or in a copy of one.

use std::path::{Component, Path, PathBuf};

use super::directive::Directive;
use super::syntax::parse;
use crate::gateway::Configuration;
use crate::model::text::path_name;
use crate::model::{Result, bad_input};
use crate::option_name::OptionName;

/// `nginx -T` prints each file after a line that starts like this.
pub const DUMP_HEADING: &str = "# configuration file ";
const MAIN_FILE: &str = "nginx.conf";

/// Where packages of nginx keep the main file.
const INSTALLED_FOLDERS: &[&str] = &[
    "/etc/nginx",
    "/etc/openresty",
    "/opt/homebrew/etc/nginx",
    "/usr/local/etc/nginx",
    "/usr/local/nginx/conf",
    "/usr/local/openresty/nginx/conf",
];

const GLOBS: glob::MatchOptions = glob::MatchOptions {
    require_literal_separator: true,
    require_literal_leading_dot: true,
    case_sensitive: true,
};

pub struct Files<'a> {
    /// The main file's folder, from which every relative path starts.
    root: PathBuf,
    /// The files in the output of `nginx -T`, the main one first. Any other text gives no files.
    dump: Vec<(PathBuf, String)>,
    /// A copy's absolute paths are those of another machine, so they must not be read on this one.
    is_a_copy: bool,
    given: &'a Configuration<'a>,
}

impl<'a> Files<'a> {
    pub fn of(given: &'a Configuration) -> Self {
        let dump = files_of_dump(given.text);
        let root = match (dump.first(), &given.options.root) {
            (Some((main, _)), _) => folder_of(main).into(),
            (None, Some(root)) => root.into(),
            (None, None) if is_a_main_file(given.text) => folder_of(given.path).into(),
            (None, None) => main_folder(given.path),
        };
        let is_the_root = |folder: &&str| is_same_folder(Path::new(folder), &root);
        Self {
            is_a_copy: dump.is_empty() && !INSTALLED_FOLDERS.iter().any(is_the_root),
            root,
            dump,
            given,
        }
    }

    /// The path and the text of the file that reading starts from.
    pub fn first(&self) -> (&Path, &str) {
        match self.dump.first() {
            Some((path, text)) => (path, text),
            None => (self.given.path, self.given.text),
        }
    }

    /// The files that an `include` stands for, in the order in which nginx reads them. Returns
    /// `None` for a pattern whose folder is missing.
    pub fn included_by(&self, include: &Directive) -> Result<Option<Vec<PathBuf>>> {
        let [written] = &include.arguments[..] else {
            return Err(include.malformed("include conf.d/*.conf;"));
        };
        let Some(wildcard) = written.find(['*', '?', '[']) else {
            return Ok(Some(vec![self.followed(self.place_of(written.as_ref()))]));
        };
        let folder_end = written[..wildcard].rfind('/').map_or(0, |slash| slash + 1);
        let folder = self.place_of(written[..folder_end].as_ref());
        let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy()))
            .join(written[folder_end..].replace("**", "*"));
        let pattern = pattern.to_string_lossy();
        let malformed = |cause: glob::PatternError| {
            let problem = format!("this pattern is malformed: {}", cause.msg);
            include.place.blame(problem)
        };
        let mut paths: Vec<PathBuf> = if !self.dump.is_empty() {
            let pattern = glob::Pattern::new(&pattern).map_err(malformed)?;
            let paths = self.dump.iter().map(|(path, _)| path.clone());
            paths
                .filter(|path| pattern.matches_path_with(path, GLOBS))
                .collect()
        } else if folder.join(".").is_dir() {
            let unreadable = |cause| {
                let problem = format!("{cause}. Give the output of `nginx -T` instead");
                include.place.blame(problem)
            };
            let found = glob::glob_with(&pattern, GLOBS).map_err(malformed)?;
            found.collect::<Result<_, _>>().map_err(unreadable)?
        } else {
            return Ok(None);
        };
        paths.sort();
        let followed = paths.into_iter().map(|path| self.followed(path));
        Ok(Some(followed.collect()))
    }

    /// Returns `None` for a missing file that is known to hold nothing about limits.
    pub fn read(&self, path: &Path) -> Result<Option<String>> {
        if let Some((_, text)) = self.dump.iter().find(|(dumped, _)| dumped == path) {
            return Ok(Some(text.clone()));
        }
        let is_missing = !self.dump.is_empty() || !path.exists();
        if is_missing && is_a_stock_file(path) {
            return Ok(None);
        }
        if !self.dump.is_empty() {
            let name = path_name(path);
            return Err(bad_input!(
                "{name} is not in this output of `nginx -T`: save all of it"
            ));
        }
        let text = (self.given.read_text)(path).map_err(|error| {
            bad_input!([
                error.into_message(),
                ". Copy that file too, name the main file's folder with ",
                OptionName::NginxRoot,
                ", or give the output of `nginx -T`, which holds every file"
            ])
        });
        text.map(Some)
    }

    /// Where a path that the configuration names is on this machine.
    fn place_of(&self, written: &Path) -> PathBuf {
        let is_inside = || {
            written
                .ancestors()
                .any(|folder| is_same_folder(folder, &self.root))
        };
        if written.is_relative() || !self.is_a_copy || is_inside() {
            return self.root.join(written);
        }
        let mut installed = INSTALLED_FOLDERS.iter();
        if let Some(inside) = installed.find_map(|folder| written.strip_prefix(folder).ok()) {
            return self.root.join(inside);
        }
        // The original's folder is unknown, so the longest end of the path that the copy has is used.
        let names: Vec<Component> = written.components().skip(1).collect();
        let from = |first: usize| self.root.join(PathBuf::from_iter(&names[first..]));
        let found = (0..names.len()).map(from).find(|path| path.exists());
        found.unwrap_or_else(|| from(0))
    }

    /// A copy of `sites-enabled` holds links to the original's own folders.
    fn followed(&self, path: PathBuf) -> PathBuf {
        match path.read_link() {
            Ok(target) if self.is_a_copy && target.is_absolute() => self.place_of(&target),
            _ => path,
        }
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

fn is_same_folder(one: &Path, other: &Path) -> bool {
    let real = |folder: &Path| folder.join(".").canonicalize().ok();
    real(one).is_some_and(|one| Some(one) == real(other))
}

/// Only a main file has an `http` block.
fn is_a_main_file(text: &str) -> bool {
    let has_http = |directives: Vec<Directive>| Directive::named(&directives, "http").count() > 0;
    parse("", text).is_ok_and(has_http)
}

/// The nearest folder from the file's own upwards that has a main file, or else the file's own.
fn main_folder(file: &Path) -> PathBuf {
    let own = folder_of(file);
    let depth = own
        .join(".")
        .canonicalize()
        .map_or(0, |real| real.iter().count());
    let above = |folder: &PathBuf| match folder.file_name() {
        Some(_) => folder.parent().map(PathBuf::from),
        None => Some(folder.join("..")),
    };
    let mut upwards = std::iter::successors(Some(own.into()), above).take(depth);
    let has_the_main_file = |folder: &PathBuf| folder.join(MAIN_FILE).is_file();
    upwards.find(has_the_main_file).unwrap_or(own.into())
}

/// Whether the file comes with nginx or with Certbot. People seldom copy these.
fn is_a_stock_file(path: &Path) -> bool {
    const NAMES: &[&str] = &[
        "fastcgi-php.conf",
        "fastcgi.conf",
        "fastcgi_params",
        "koi-utf",
        "koi-win",
        "mime.types",
        "options-ssl-nginx.conf",
        "proxy_params",
        "scgi_params",
        "snakeoil.conf",
        "uwsgi_params",
        "win-utf",
    ];
    NAMES.iter().any(|name| path.ends_with(name))
}

fn files_of_dump(text: &str) -> Vec<(PathBuf, String)> {
    let mut files: Vec<(PathBuf, String)> = Vec::new();
    let is_nginxs_own = |line: &&str| line.starts_with("nginx: ") || line.trim().is_empty();
    for line in text.lines().skip_while(is_nginxs_own) {
        let heading = line
            .strip_prefix(DUMP_HEADING)
            .and_then(|rest| rest.strip_suffix(':'));
        match (heading, files.last_mut()) {
            (Some(path), _) => files.push((path.into(), String::new())),
            (None, Some(_)) if line.starts_with("nginx: ") => {}
            (None, Some((_, text))) => text.extend([line, "\n"]),
            (None, None) => break,
        }
    }
    files
}
