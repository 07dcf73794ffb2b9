//! Starter programs that speak the protocol, and leave the decision to the learner.

use crate::model::parse::word_enum;

word_enum! {
    pub enum Language {
        Python = "python",
        JavaScript = "javascript",
        Go = "go",
        Rust = "rust",
    }
}

impl Language {
    pub fn starter(self) -> &'static str {
        match self {
            Self::Python => include_str!("../../../exercises/limiter.py"),
            Self::JavaScript => include_str!("../../../exercises/limiter.mjs"),
            Self::Go => include_str!("../../../exercises/limiter.go"),
            Self::Rust => include_str!("../../../exercises/limiter.rs"),
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Python => "py",
            Self::JavaScript => "mjs",
            Self::Go => "go",
            Self::Rust => "rs",
        }
    }

    /// The shell command that builds the file into `./limiter`, if it needs building, and the one
    /// that runs it. `file` must be quoted for the shell already.
    pub fn commands(self, file: &str) -> (Option<String>, String) {
        let built = |compiler| {
            (
                Some(format!("{compiler} -o limiter {file}")),
                "./limiter".into(),
            )
        };
        match self {
            Self::Python => (None, format!("python3 {file}")),
            Self::JavaScript => (None, format!("node {file}")),
            Self::Go => built("go build"),
            Self::Rust => built("rustc"),
        }
    }
}
