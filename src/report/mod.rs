//! One result, rendered many ways. A view in `views/` turns a result into a [`Report`]; the
//! terminal, the page and the output folder each render any report.

mod chart;
mod decisions;
mod document;
mod folder;
mod manifest;
mod markdown;
mod named_file;
mod page;
mod plots;
mod sheet;
mod table;
mod terminal;
pub mod views;

pub use chart::ChartSize;
pub use chart::palette::{colour_of, in_hex};
pub use decisions::DecisionLog;
pub use document::Report;
pub use folder::{Folder, PAGE};
pub use markdown::write_markdown;
pub use named_file::NamedFile;
pub use page::{LANES_SCRIPT, STYLE, TABLES_SCRIPT, lesson_html};
pub use terminal::{write_tables, write_terminal};
