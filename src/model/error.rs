use std::fmt;

use super::{Mention, Message, message};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done. A refused request is a [`Decision`](crate::Decision), never an
/// error.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    message: Message,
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
    pub(crate) fn new(kind: ErrorKind, message: impl Into<Message>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts the place where the error happened before the message.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        Self {
            message: message!["{place}: ", self.message],
            ..self
        }
    }

    /// Says that the fault is in this option's value.
    pub(crate) fn at_option(self, option: impl Into<Message>) -> Self {
        Self {
            message: message![option, ": ", self.message],
            ..self
        }
    }

    pub(crate) fn mentions(&self, option: impl Into<Mention> + Copy) -> bool {
        self.message.mentions(option)
    }

    /// Lets a front end write the options in the message its own way.
    pub(crate) fn spelled(self, spell: impl Fn(&Mention) -> Option<String>) -> Self {
        Self {
            message: self.message.spelled(spell),
            ..self
        }
    }

    pub(crate) fn into_message(self) -> Message {
        self.message
    }

    pub(crate) fn writing(what: impl fmt::Display, cause: std::io::Error) -> Self {
        let closed = cause.kind() == std::io::ErrorKind::BrokenPipe;
        let kind = if closed {
            ErrorKind::ClosedPipe
        } else {
            ErrorKind::Failed
        };
        Self::new(kind, format!("cannot write {what}: {cause}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message.with_flags())
    }
}

impl std::error::Error for Error {}

/// An error that the user can mend by changing a file or an option.
///
/// It takes what `format!` takes or, to mention an option, the parts of a `message!` in square
/// brackets.
macro_rules! bad_input {
    ([$($part:tt)*]) => {
        $crate::model::Error::new($crate::model::ErrorKind::BadInput, $crate::model::message![$($part)*])
    };
    ($($message:tt)*) => {
        $crate::model::Error::new($crate::model::ErrorKind::BadInput, format!($($message)*))
    };
}

/// An error in the run itself: I/O, a lost server, backends that disagree.
macro_rules! failed {
    ([$($part:tt)*]) => {
        $crate::model::Error::new($crate::model::ErrorKind::Failed, $crate::model::message![$($part)*])
    };
    ($($message:tt)*) => {
        $crate::model::Error::new($crate::model::ErrorKind::Failed, format!($($message)*))
    };
}

pub(crate) use {bad_input, failed};
