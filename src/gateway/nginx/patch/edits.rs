//! Changes to the text of the user's files that keep their layout, and the diff that they make.

use std::ops::Range;
use std::path::{Path, PathBuf};

use similar::TextDiff;

use crate::gateway::nginx::parse::{Directive, Span};
use crate::model::text::path_name;
use crate::model::{Result, bad_input};

const USUAL_STEP: &str = "    ";

#[derive(PartialEq)]
struct Edit {
    range: Range<usize>,
    text: String,
}

pub struct Edits<'a> {
    files: &'a [(PathBuf, String)],
    /// Where each file really is. Two paths may lead to one file.
    real_paths: Vec<PathBuf>,
    edits: Vec<(usize, Edit)>,
}

pub struct Diff {
    pub text: String,
    /// The folder that its paths start from, unless that is the current one.
    pub folder: Option<PathBuf>,
}

fn is_blank(text: &str) -> bool {
    text.trim_ascii().is_empty()
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |newline| newline + 1)
}

/// The place after the line's newline.
fn line_end(text: &str, at: usize) -> usize {
    text[at..]
        .find('\n')
        .map_or(text.len(), |newline| at + newline + 1)
}

fn indent_at(text: &str, at: usize) -> &str {
    let line = &text[line_start(text, at)..at];
    &line[..line.len() - line.trim_ascii_start().len()]
}

impl<'a> Edits<'a> {
    pub fn of(files: &'a [(PathBuf, String)]) -> Self {
        let real = |(path, _): &(PathBuf, String)| path.canonicalize().unwrap_or(path.clone());
        Self {
            real_paths: files.iter().map(real).collect(),
            files,
            edits: Vec::new(),
        }
    }

    pub fn text_of(&self, span: Span) -> &'a str {
        &self.files[span.file].1[span.start..span.end]
    }

    pub fn is_the_same_text(&self, one: Span, other: Span) -> bool {
        one.start == other.start && self.real_paths[one.file] == self.real_paths[other.file]
    }

    /// A file that is included twice is edited once.
    pub fn replace(&mut self, file: usize, range: Range<usize>, text: String) {
        let mut paths = self.real_paths.iter();
        let first = paths
            .position(|path| *path == self.real_paths[file])
            .unwrap_or(file);
        let edit = (first, Edit { range, text });
        if !self.edits.contains(&edit) {
            self.edits.push(edit);
        }
    }

    /// Removes the text, and its line if nothing else is on that.
    pub fn remove(
        &mut self,
        Span {
            file, start, end, ..
        }: Span,
    ) {
        let text = &self.files[file].1;
        let line = line_start(text, start)..line_end(text, end);
        let range = if is_blank(&text[line.start..start]) && is_blank(&text[end..line.end]) {
            line
        } else if is_blank(&text[end..line.end]) {
            text[..start].trim_end_matches([' ', '\t']).len()..end
        } else {
            start..text.len() - text[end..].trim_start_matches([' ', '\t']).len()
        };
        self.replace(file, range, String::new());
    }

    /// Adds lines after the line on which `at` is, or at `at` itself if that line goes on.
    fn add_after(&mut self, file: usize, at: usize, indent: &str, lines: &[String]) {
        let text = &self.files[file].1;
        let end = line_end(text, at);
        let rest = text[at..end].trim_ascii_start();
        let added = self.indented(file, indent, lines);
        let newline = self.newline(file);
        if (rest.is_empty() || rest.starts_with('#')) && text[..end].ends_with('\n') {
            self.replace(file, end..end, added);
        } else {
            self.replace(file, at..at, format!("{newline}{added}"));
        }
    }

    pub fn add_below(
        &mut self,
        Span {
            file, start, end, ..
        }: Span,
        lines: &[String],
    ) {
        self.add_after(file, end, indent_at(&self.files[file].1, start), lines);
    }

    /// Adds lines above the directive, and above any comment on it.
    pub fn add_above(&mut self, Span { file, start, .. }: Span, lines: &[String]) {
        let text = &self.files[file].1;
        let (indent, mut at) = (indent_at(text, start), line_start(text, start));
        if !is_blank(&text[at..start]) {
            return self.add_after(file, start, indent, lines);
        }
        while at > 0
            && text[line_start(text, at - 1)..at]
                .trim_ascii_start()
                .starts_with('#')
        {
            at = line_start(text, at - 1);
        }
        self.replace(file, at..at, self.indented(file, indent, lines));
    }

    pub fn add_at_the_top(&mut self, block: &Directive, lines: &[String]) {
        let Span {
            file,
            start,
            head_end,
            end,
        } = block.span;
        let text = &self.files[file].1;
        let first = text[line_end(text, head_end).min(end)..end]
            .lines()
            .find(|line| !is_blank(line));
        let own = format!("{}{USUAL_STEP}", indent_at(text, start));
        let indent = first.filter(|line| line.trim_ascii() != "}");
        let indent = indent.map_or(own.as_str(), |line| indent_at(line, line.len()));
        self.add_after(file, head_end, indent, lines);
    }

    fn newline(&self, file: usize) -> &'static str {
        if self.files[file].1.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        }
    }

    fn indented(&self, file: usize, indent: &str, lines: &[String]) -> String {
        let step = if indent.contains('\t') {
            "\t"
        } else {
            USUAL_STEP
        };
        let line = |line: &String| {
            let text = match line.strip_prefix(USUAL_STEP) {
                Some(inner) => format!("{indent}{step}{inner}"),
                None => format!("{indent}{line}"),
            };
            format!("{}{}", text.trim_end(), self.newline(file))
        };
        lines.iter().map(line).collect()
    }

    fn edited(&self, file: usize) -> String {
        let is_its = |(own, _): &&(usize, Edit)| self.real_paths[*own] == self.real_paths[file];
        let mut edits = Vec::from_iter(self.edits.iter().filter(is_its).map(|(_, edit)| edit));
        edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
        let old = &self.files[file].1;
        let (mut new, mut done) = (String::new(), 0);
        for Edit { range, text } in edits {
            new.extend([&old[done..range.start.max(done)], text]);
            done = done.max(range.end);
        }
        new + &old[done..]
    }

    /// Every file's path, and its text after the edits.
    pub fn texts(&self) -> Vec<(&'a PathBuf, String)> {
        let files = self.files.iter().enumerate();
        files
            .map(|(file, (path, _))| (path, self.edited(file)))
            .collect()
    }

    pub fn diff(&self) -> Result<Diff> {
        let mut changed = Vec::from_iter(self.edits.iter().map(|&(file, _)| file));
        changed.sort_unstable();
        changed.dedup();
        let holds_all = |folder: &&Path| {
            changed
                .iter()
                .all(|&file| self.real_paths[file].starts_with(folder))
        };
        let current = Path::new(".").canonicalize().unwrap_or_default();
        let mut folders = [current.as_path()]
            .into_iter()
            .chain(self.real_paths[0].ancestors().skip(1));
        let folder = folders.find(holds_all).unwrap_or(Path::new("/"));
        let mut text = String::new();
        for &file in &changed {
            let (path, old) = (&self.real_paths[file], &self.files[file].1);
            if std::fs::read(path).ok().as_deref() != Some(old.as_bytes()) {
                return Err(bad_input!(
                    "{} is not plain UTF-8, so a patch would not fit it: save it as UTF-8 with no \
                     byte-order mark",
                    path_name(&self.files[file].0)
                ));
            }
            let name = path
                .strip_prefix(folder)
                .unwrap_or(path)
                .display()
                .to_string();
            // A tab shows where a name with a space ends.
            let end = if name.contains(' ') { "\t" } else { "" };
            let [before, after] = ["a", "b"].map(|side| format!("{side}/{name}{end}"));
            let new = self.edited(file);
            text += &TextDiff::from_lines(old, &new)
                .unified_diff()
                .header(&before, &after)
                .to_string();
        }
        Ok(Diff {
            text,
            folder: (folder != current).then(|| folder.into()),
        })
    }
}

impl Diff {
    pub fn how_to_apply(&self) -> String {
        let folder = self
            .folder
            .as_ref()
            .map(|folder| format!(" in {}", path_name(folder)));
        format!(
            "Apply this{} with `git apply` or `patch -p1`, and check it with `nginx -t`.",
            folder.unwrap_or_default()
        )
    }
}
