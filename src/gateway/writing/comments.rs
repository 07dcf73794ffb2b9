//! Comments in which no text of the user's can end the comment.

use crate::model::text::{printable, shortened};

/// One line. It is kept short, since nginx reads no line of over 4 kB.
pub fn comment(text: &str) -> String {
    format!("# {}\n", shortened(&printable(text), 300))
}

/// Puts each of the sentences above the text, wrapped, with `mark` before every line.
pub fn under_comments(mark: &str, sentences: &[String], text: &str) -> String {
    let indent = format!("{mark} ");
    let options = textwrap::Options::new(100)
        .initial_indent(&indent)
        .subsequent_indent(&indent);
    let wrapped = |sentence| textwrap::fill(&printable(sentence), &options) + "\n";
    format!(
        "{}\n{text}",
        sentences.iter().map(wrapped).collect::<String>()
    )
}
