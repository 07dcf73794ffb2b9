//! A made-up configuration with requests for it, and the ways to make it smaller.

/// A directive, with those inside it if it is a block.
#[derive(Clone)]
pub enum Line {
    Simple(String),
    /// A line that stays when the case is made smaller.
    Kept(String),
    Block(String, Vec<Line>),
    /// These lines go into a file of their own, which an `include` names.
    Included(Vec<Line>),
}

/// What the log that ratesim reads says of each request.
#[derive(Clone, Copy, Debug)]
pub enum Log {
    Everything,
    /// It has `$host` and `$uri` in place of the request line.
    FinalPaths,
    Combined,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// The number of the address and port that it is sent to.
    pub listener: usize,
    pub line: String,
    pub headers: Vec<String>,
}

#[derive(Clone)]
pub struct Case {
    /// The `http` block's lines. In them, `<0>` stands for the first listener, and `<app>` for an
    /// upstream.
    pub http: Vec<Line>,
    pub requests: Vec<Request>,
    pub log: Log,
    /// Whether ratesim is told which files exist.
    pub are_files_known: bool,
}

/// Writes the lines as text. The text of each included file is added to `files`.
pub fn written(lines: &[Line], files: &mut Vec<String>) -> String {
    let mut text = String::new();
    for line in lines {
        text += &match line {
            Line::Simple(directive) | Line::Kept(directive) => format!("{directive}\n"),
            Line::Block(head, inner) => {
                let inner = written(inner, files);
                let indented: String = inner.lines().map(|line| format!("  {line}\n")).collect();
                format!("{head} {{\n{indented}}}\n")
            }
            Line::Included(inner) => {
                let file = written(inner, files);
                files.push(file);
                format!("include part-{}.conf;\n", files.len())
            }
        };
    }
    text
}

/// How many of the lines can be removed.
fn count(lines: &[Line]) -> usize {
    let with_inner = |line: &Line| match line {
        Line::Kept(_) => 0,
        Line::Simple(_) => 1,
        Line::Block(_, inner) | Line::Included(inner) => 1 + count(inner),
    };
    lines.iter().map(with_inner).sum()
}

/// Removes the line with this number. Lines are numbered in the order in which they are written.
fn remove(lines: &mut Vec<Line>, mut number: usize) {
    for index in 0..lines.len() {
        let size = count(&lines[index..=index]);
        match &mut lines[index] {
            _ if number >= size => number -= size,
            Line::Block(_, inner) | Line::Included(inner) if number > 0 => {
                return remove(inner, number - 1);
            }
            _ => return drop(lines.remove(index)),
        }
    }
}

impl Case {
    /// Removes requests, headers and lines for as long as the case `still_differs`.
    pub fn shrunk(mut self, still_differs: impl Fn(&Self) -> bool) -> Self {
        let size = |case: &Self| count(&case.http) + case.requests.len();
        let try_to = |case: &mut Self, change: &dyn Fn(&mut Self)| {
            let mut smaller = case.clone();
            change(&mut smaller);
            let is_kept = still_differs(&smaller);
            if is_kept {
                *case = smaller;
            }
            is_kept
        };
        loop {
            let before = size(&self);
            for together in [16, 4, 1] {
                for last in (0..self.requests.len()).rev().step_by(together) {
                    let first = last.saturating_sub(together - 1);
                    try_to(&mut self, &|case| drop(case.requests.drain(first..=last)));
                }
            }
            let mut number = 0;
            while number < count(&self.http) {
                if !try_to(&mut self, &|case| remove(&mut case.http, number)) {
                    number += 1;
                }
            }
            if size(&self) == before {
                break;
            }
        }
        for request in 0..self.requests.len() {
            for header in (0..self.requests[request].headers.len()).rev() {
                try_to(&mut self, &|case| {
                    case.requests[request].headers.remove(header);
                });
            }
        }
        self
    }
}
