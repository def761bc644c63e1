//! Holds a sketch still after one of its CUDA kernels has failed, since each new try costs a process and could take seconds.

use super::request::Notice;
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::Params;

#[derive(Default)]
pub struct Stoppage {
    /// A running session is told of a failure once, as a notice, however many frames it then fails.
    is_reported: bool,
    /// The failure, and the params of its frame.
    cause: Option<(Diagnostic, Params)>,
}

impl Stoppage {
    pub fn report_failures(&mut self) {
        self.is_reported = true;
    }

    pub fn begin(&mut self, failure: &Diagnostic, params: &Params) -> Vec<Notice> {
        self.cause = Some((failure.clone(), params.clone()));
        let cure = "the sketch is stopped until its next save, or until a param changes";
        if self.is_reported { vec![Notice::Problem(failure.clone()), Notice::Note(cure.into())] } else { Vec::new() }
    }

    pub fn failure(&self) -> Option<&Diagnostic> {
        self.cause.as_ref().map(|(failure, _)| failure)
    }

    /// Fails while `params` are those that the kernel failed with. Any others end the stoppage.
    pub fn check(&mut self, params: &Params) -> Result<()> {
        self.cause.take_if(|(_, failed_with)| failed_with != params);
        self.failure().cloned().map_or(Ok(()), Err)
    }
}
