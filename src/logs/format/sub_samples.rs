//! JMeter's parent samples. A sample that followed redirects, or fetched a page's resources, is
//! written once as a whole and then once for each request, as `label-0`, `label-1` and so on.

use foldhash::{HashMap, HashSet};

use super::layout::{Cells, FileLayout, Record};

const FIRST_PART: &[u8] = b"-0";

/// The columns of the label and of the thread, if the file is JMeter's.
fn columns(layout: &FileLayout) -> Option<[usize; 2]> {
    layout.format.filter(|format| format.name == "jmeter")?;
    let column = |name| layout.fields.iter().position(|field| field == name);
    Some([
        column("label")?,
        column("threadName").unwrap_or(Cells::OUTSIDE_THE_FILE),
    ])
}

/// Where each parent starts in the block. Its thread's next row is its first part.
pub fn parents(layout: &FileLayout, block: &[u8]) -> HashSet<usize> {
    let mut parents = HashSet::default();
    let Some(columns) = columns(layout) else {
        return parents;
    };
    let mut cells = Cells::of(&columns);
    let mut latest_by_thread = HashMap::default();
    let mut start = 0;
    while start < block.len() {
        let (end, record) = layout.split(block, start, &mut cells);
        if let (Record::Row, [Some(label), thread]) = (record, &cells.values[..])
            && let Some((earlier, its_start)) =
                latest_by_thread.insert(thread.clone(), (label.clone(), start))
            && label.strip_suffix(FIRST_PART) == Some(&earlier)
        {
            parents.insert(its_start);
        }
        start = end;
    }
    parents
}

/// Moves the end of a block back until the cut does not separate a parent sample from its first
/// part.
pub fn end_between_samples(layout: &FileLayout, block: &[u8], mut end: usize) -> usize {
    let Some(columns) = columns(layout) else {
        return end;
    };
    let mut cells = Cells::of(&columns);
    while let Some(start) = layout.last_record_end(&block[..end - 1]) {
        layout.split(block, start, &mut cells);
        end = start;
        if !cells.values[0]
            .as_ref()
            .is_some_and(|label| label.ends_with(FIRST_PART))
        {
            break;
        }
    }
    end
}
