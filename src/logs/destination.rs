//! Where the requests that are read go.

use std::sync::Arc;

use super::rows::parse::Parsed;
use crate::model::{Error, Result, bad_input};
use crate::option_name::OptionName;
use crate::trace::extras::Wants;
use crate::trace::{Budget, Collector, Workload};

pub struct Destination {
    pub kept: Collector,
    /// If this is set, it gets the same requests, and hidden among them those that the filters
    /// leave out.
    pub unfiltered: Option<Collector>,
}

impl Destination {
    pub fn new(wants: &Arc<Wants>, budget: Budget, keeps_filtered_rows: bool) -> Self {
        let collector = || Collector::wanting(Arc::clone(wants), budget);
        Self {
            kept: collector(),
            unfiltered: keeps_filtered_rows.then(collector),
        }
    }

    pub fn collectors(&mut self) -> impl Iterator<Item = &mut Collector> {
        [&mut self.kept].into_iter().chain(&mut self.unfiltered)
    }

    pub(super) fn append(&mut self, parsed: &Parsed, has_filters: bool) -> Result<()> {
        self.kept.append(&parsed.batch)?;
        let Some(collector) = &mut self.unfiltered else {
            return Ok(());
        };
        let batch = if has_filters {
            &parsed.unfiltered
        } else {
            &parsed.batch
        };
        collector.append(batch).map_err(about_the_unfiltered)
    }

    /// Returns the requests that were kept, and the unfiltered ones if there are any.
    pub fn finish(self) -> Result<(Workload, Option<Workload>)> {
        let kept = self.kept.finish()?;
        let unfiltered = self.unfiltered.map(Collector::finish).transpose();
        Ok((kept, unfiltered.map_err(about_the_unfiltered)?))
    }
}

fn about_the_unfiltered(error: Error) -> Error {
    bad_input!([
        error.into_message(),
        ". The rows that ",
        OptionName::Where,
        " leaves out count too, since they may share a limit, unless you give ",
        OptionName::Assume.set_to("filtered=exempt")
    ])
}
