//! The directives of a W3C log, which say what its rows hold and can change part-way through a
//! file.

use memchr::memchr_iter;

use super::delimited::{last_line_end, lines};
use crate::model::text::printable;

const FIELDS: &[u8] = b"#Fields:";
const SOFTWARE: &[u8] = b"#Software:";
const OFFSET: &[u8] = b"#GMT-Offset:";

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Directives {
    pub fields: Vec<String>,
    /// The zone of the times, such as `-0800`. Without an offset, the times are UTC.
    pub offset: Option<String>,
    software: String,
}

pub fn declares_fields(line: &[u8]) -> bool {
    line.starts_with(FIELDS)
}

impl Directives {
    /// Returns the directives in force at the sample's first row, and that row's offset. `earlier`
    /// holds those in force before the sample.
    pub fn at_first_row(sample: &[u8], earlier: Self) -> (Self, usize) {
        let mut directives = earlier;
        let mut rows_start = 0;
        for line in sample.split_inclusive(|&byte| byte == b'\n' || byte == b'\r') {
            if !matches!(line.trim_ascii(), [] | [b'#', ..]) {
                break;
            }
            directives.follow(line.trim_ascii());
            rows_start += line.len();
        }
        // Rotation can leave a few rows above the first directive.
        if directives.fields.is_empty() {
            directives.follow(
                lines(sample)
                    .find(|line| declares_fields(line))
                    .unwrap_or_default(),
            );
        }
        (directives, rows_start)
    }

    fn follow(&mut self, line: &[u8]) {
        if let Some(names) = line.strip_prefix(FIELDS) {
            let names = names
                .split(u8::is_ascii_whitespace)
                .filter(|name| !name.is_empty());
            self.fields = names.map(printable).collect();
        } else if let Some(offset) = line.strip_prefix(OFFSET) {
            self.offset = Some(printable(offset.trim_ascii()));
        } else if let Some(software) = line.strip_prefix(SOFTWARE) {
            self.software = printable(software);
        }
    }

    /// Whether IIS wrote the log. IIS names itself in the log, and has fields that no other server
    /// has.
    pub fn are_of_iis(&self) -> bool {
        let is_its_own =
            |name: &String| ["s-ip", "s-sitename", "sc-win32-status"].contains(&&**name);
        self.software.contains("Microsoft") || self.fields.iter().any(is_its_own)
    }

    /// Finds the offset of the first directive in `block` that changes how rows are read.
    pub fn change_in(&self, block: &[u8], is_last: bool) -> Option<usize> {
        let whole_lines = if is_last {
            block
        } else {
            &block[..last_line_end(block)?]
        };
        memchr_iter(b'#', whole_lines)
            .filter(|&at| at == 0 || matches!(block[at - 1], b'\n' | b'\r'))
            .find(|&at| {
                let mut after = self.clone();
                after.follow(lines(&whole_lines[at..]).next().unwrap_or_default());
                after != *self
            })
    }
}
