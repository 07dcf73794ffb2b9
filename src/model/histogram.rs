use super::Micros;

/// Counts durations to three significant digits. Histograms can be merged, unlike percentiles, so
/// parts of a trace can be measured separately.
#[derive(Clone)]
pub struct Histogram {
    counts: hdrhistogram::Histogram<u64>,
    max: Micros,
}

impl Default for Histogram {
    fn default() -> Self {
        Self {
            counts: hdrhistogram::Histogram::new(3).expect("3 digits is a valid precision"),
            max: Micros::ZERO,
        }
    }
}

impl Histogram {
    #[inline]
    pub fn record(&mut self, value: Micros) {
        self.record_many(value, 1);
    }

    #[inline]
    pub fn record_many(&mut self, value: Micros, times: u64) {
        self.counts
            .record_n(value.0, times)
            .expect("the histogram grows to fit");
        self.max = self.max.max(value);
    }

    pub fn merge(&mut self, other: &Self) {
        self.counts
            .add(&other.counts)
            .expect("the histogram grows to fit");
        self.max = self.max.max(other.max);
    }

    pub fn len(&self) -> u64 {
        self.counts.len()
    }

    /// Returns the percentile, rounded up by at most 0.1%, or 0 if nothing was recorded.
    pub fn percentile(&self, percent: f64) -> Micros {
        Micros(self.counts.value_at_percentile(percent)).min(self.max)
    }
}
