//! Warns of a teacher that cannot be learned well, once for each new problem.

use crate::plan::Loss;
use crate::samples::TeacherStatistics;

/// A peak that has grown by this factor is warned of again.
const GROWTH: f32 = 64.0;

#[derive(Default)]
pub struct TeacherWatch {
    rejection_warning: Option<String>,
    /// The peak that the user was told of, for as long as the values stay out of range.
    warned_peak: Option<f32>,
}

impl TeacherWatch {
    pub fn is_out_of_range(&self) -> bool {
        self.warned_peak.is_some()
    }

    /// For the statistics of a whole pool.
    pub fn check_rejections(&mut self, statistics: &TeacherStatistics) -> Option<String> {
        let warning = statistics.rejection_warning();
        let earlier = std::mem::replace(&mut self.rejection_warning, warning.clone());
        warning.filter(|warning| Some(warning) != earlier.as_ref())
    }

    pub fn check_range(&mut self, statistics: &TeacherStatistics, loss: Option<Loss>) -> Option<String> {
        let Some(warning) = statistics.range_warning(loss) else {
            self.warned_peak = None;
            return None;
        };
        if self.warned_peak.is_some_and(|peak| statistics.peak < GROWTH * peak) {
            return None;
        }
        self.warned_peak = Some(statistics.peak);
        Some(warning)
    }
}
