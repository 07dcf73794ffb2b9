use super::Micros;

/// Counts durations to three significant digits. Histograms can be merged, unlike percentiles, so
/// parts of a trace can be measured separately.
#[derive(Clone, Default)]
pub struct Histogram {
    /// The counts take many kilobytes, so they are made only when there is something to count.
    counts: Option<Counts>,
    max: Micros,
}

type Counts = hdrhistogram::Histogram<u64>;

impl Histogram {
    #[inline]
    fn counts(&mut self) -> &mut Counts {
        self.counts
            .get_or_insert_with(|| Counts::new(3).expect("3 digits is a valid precision"))
    }

    #[inline]
    pub fn record(&mut self, value: Micros) {
        self.record_many(value, 1);
    }

    #[inline]
    pub fn record_many(&mut self, value: Micros, times: u64) {
        self.counts()
            .record_n(value.0, times)
            .expect("the histogram grows to fit");
        self.max = self.max.max(value);
    }

    pub fn merge(&mut self, other: &Self) {
        if let Some(theirs) = &other.counts {
            self.counts()
                .add(theirs)
                .expect("the histogram grows to fit");
        }
        self.max = self.max.max(other.max);
    }

    pub fn len(&self) -> u64 {
        self.counts.as_ref().map_or(0, Counts::len)
    }

    /// Returns the percentile, rounded up by at most 0.1%, or 0 if nothing was recorded.
    pub fn percentile(&self, percent: f64) -> Micros {
        let counts = self.counts.as_ref();
        Micros(counts.map_or(0, |counts| counts.value_at_percentile(percent))).min(self.max)
    }
}
