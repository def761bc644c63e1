//! Warns of a teacher that cannot be learned well, once for each new problem, and tells when one has ruined a fit.

use std::collections::BTreeSet;

use crate::nn::Losses;
use crate::plan::Loss;
use crate::samples::TeacherStatistics;
use crate::samples::rows::RowCounts;

/// A peak that has grown by this factor is warned of again.
const GROWTH: f32 = 64.0;
/// No useful fit has a larger error, relative to its teacher or to a peak of 1.
const USELESS_ERROR: f64 = 0.1;

/// The fit as it was when the teacher's values went out of range.
#[derive(Clone, Copy)]
pub struct LastSafe {
    pub step: u64,
    /// `None` where it had not been trained yet, so that there was nothing to ruin.
    pub losses: Option<Losses>,
}

#[derive(Default)]
pub struct TeacherWatch {
    /// `None` for the user's own.
    loss: Option<Loss>,
    rejection_warning: Option<String>,
    /// The peak that the user was told of, for as long as the values stay out of range.
    warned_peak: Option<f32>,
    is_out_of_range: bool,
    last_safe: Option<LastSafe>,
    /// A pool that is half refreshed can seem to have outliers, where the whole teacher has only become brighter.
    is_risk_certain: bool,
    is_fit_ruined: bool,
    row_warnings: BTreeSet<&'static str>,
}

impl TeacherWatch {
    pub fn new(loss: Option<Loss>) -> Self {
        Self { loss, ..Self::default() }
    }

    pub fn is_out_of_range(&self) -> bool {
        self.is_out_of_range
    }

    /// Whether the fit was good before the teacher went out of range, and is useless now.
    pub fn is_fit_ruined(&self) -> bool {
        self.is_fit_ruined
    }

    pub fn last_safe_step(&self) -> Option<u64> {
        self.last_safe.map(|safe| safe.step)
    }

    /// Call this when the weights are replaced.
    pub fn restart(&mut self, now: LastSafe) {
        self.last_safe = self.is_out_of_range.then_some(now);
        self.is_risk_certain = false;
        self.is_fit_ruined = false;
    }

    /// For the statistics of any pool, even one that is half refreshed. `before` is the fit before it met that pool.
    pub fn note_range(&mut self, statistics: &TeacherStatistics, before: LastSafe) {
        let was_out_of_range = self.is_out_of_range;
        self.is_out_of_range = statistics.range_warning(self.loss).is_some();
        if self.is_out_of_range && !was_out_of_range && !self.is_fit_ruined {
            self.last_safe = Some(before);
            self.is_risk_certain = false;
        }
        self.is_risk_certain |= statistics.exceeds_f16();
    }

    /// For the statistics of a whole pool.
    pub fn warnings(&mut self, statistics: &TeacherStatistics) -> Vec<String> {
        let rejections = statistics.rejection_warning();
        let earlier = std::mem::replace(&mut self.rejection_warning, rejections.clone());
        let rejections = rejections.filter(|warning| Some(warning) != earlier.as_ref());
        rejections.into_iter().chain(self.range_warning(statistics)).collect()
    }

    /// For a teacher that writes its own rows.
    pub fn row_warnings(&mut self, counts: &RowCounts) -> Vec<String> {
        counts.warnings().into_iter().filter(|warning| self.row_warnings.insert(warning)).map(String::from).collect()
    }

    fn range_warning(&mut self, statistics: &TeacherStatistics) -> Option<String> {
        let Some(warning) = statistics.range_warning(self.loss) else {
            self.warned_peak = None;
            return None;
        };
        self.is_risk_certain = true;
        if self.warned_peak.is_some_and(|peak| statistics.peak < GROWTH * peak) {
            return None;
        }
        self.warned_peak = Some(statistics.peak);
        Some(warning)
    }

    /// Takes in the fit's latest losses. Gives a warning if they show that it has just been ruined.
    pub fn judge(&mut self, now: Losses) -> Option<String> {
        let before = self.last_safe.filter(|_| self.is_risk_certain)?.losses?;
        let has_lost_the_picture = now.held_out_relative > USELESS_ERROR.max(2.0 * before.held_out_relative);
        // The relative loss leaves a few vast pixels unlearned on purpose, so its squared error tells nothing.
        let is_swamped = self.is_out_of_range
            && !self.loss.is_some_and(Loss::is_relative)
            && now.held_out > USELESS_ERROR.max(100.0 * before.held_out);
        let was_ruined = std::mem::replace(&mut self.is_fit_ruined, has_lost_the_picture || is_swamped);
        // Once it has recovered, a later change of the teacher is an ordinary one.
        self.is_risk_certain = self.is_fit_ruined || self.is_out_of_range;
        let warning = "the teacher's values went out of range, and have ruined the fit; `undo` has it as it was before";
        (self.is_fit_ruined && !was_ruined).then(|| warning.into())
    }
}
