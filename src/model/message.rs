//! Text for the user. Any option that it mentions is spelt out only when the text is shown.

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Message(Vec<Part>);

#[derive(Debug, Clone, PartialEq)]
enum Part {
    Text(String),
    Mention(Mention),
}

/// An option in a message, perhaps with a value to give it.
#[derive(Debug, Clone, PartialEq)]
pub struct Mention {
    pub option: &'static str,
    /// The value as it is to be shown, in quotes if it needs them.
    pub value: Option<String>,
}

impl Mention {
    pub fn is_of(&self, option: impl Into<Self>) -> bool {
        self.option == option.into().option
    }

    /// Writes the mention as the flag with this name.
    pub fn as_flag(&self, name: &str) -> String {
        match &self.value {
            Some(value) => format!("--{name} {value}"),
            None => format!("--{name}"),
        }
    }
}

impl Message {
    #[cold]
    pub fn then(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    pub fn mentions(&self, option: impl Into<Mention> + Copy) -> bool {
        self.0
            .iter()
            .any(|part| matches!(part, Part::Mention(mention) if mention.is_of(option)))
    }

    /// Turns the mentions that `spell` has words for into text, and leaves the others for later.
    pub fn spelled(mut self, spell: impl Fn(&Mention) -> Option<String>) -> Self {
        for part in &mut self.0 {
            if let Part::Mention(mention) = part
                && let Some(text) = spell(mention)
            {
                *part = Part::Text(text);
            }
        }
        self
    }

    /// The whole text. An option that no front end has spelled is written as the flag of its own
    /// name.
    pub fn with_flags(&self) -> String {
        let text = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Mention(mention) => mention.as_flag(mention.option),
        };
        self.0.iter().map(text).collect()
    }
}

impl From<String> for Message {
    #[cold]
    fn from(text: String) -> Self {
        Self(vec![Part::Text(text)])
    }
}

impl From<&str> for Message {
    #[cold]
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Mention> for Message {
    fn from(mention: Mention) -> Self {
        Self(vec![Part::Mention(mention)])
    }
}

/// Joins texts, options and other messages. A literal may name variables in braces, as in
/// `format!`.
macro_rules! message {
    (@part $text:literal) => { format!($text) };
    (@part $other:expr) => { $other };
    ($($part:expr),+ $(,)?) => {
        $crate::model::Message::default()$(.then($crate::model::message!(@part $part)))+
    };
}

pub(crate) use message;
