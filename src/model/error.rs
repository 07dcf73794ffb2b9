use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done. A refused request is a [`Decision`](crate::Decision), never an error.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    BadInput,
    Failed,
    Interrupted,
    /// Whoever read our output has stopped, as `head` does.
    ClosedPipe,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, message }
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts the place where it happened before the message.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    pub(crate) fn writing(what: impl fmt::Display, cause: std::io::Error) -> Self {
        let closed = cause.kind() == std::io::ErrorKind::BrokenPipe;
        let kind = if closed { ErrorKind::ClosedPipe } else { ErrorKind::Failed };
        Self::new(kind, format!("cannot write {what}: {cause}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// An error that the user can mend by changing a file or a flag.
macro_rules! bad_input {
    ($($message:tt)*) => {
        $crate::model::Error::new($crate::model::ErrorKind::BadInput, format!($($message)*))
    };
}

/// An error in the run itself: I/O, a lost server, backends that disagree.
macro_rules! failed {
    ($($message:tt)*) => {
        $crate::model::Error::new($crate::model::ErrorKind::Failed, format!($($message)*))
    };
}

pub(crate) use {bad_input, failed};
