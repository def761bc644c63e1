//! `pupil import`.

#[derive(clap::Args)]
pub struct Arguments {}

pub fn import(_: &Arguments) -> crate::diagnostic::Result<()> {
    Err(crate::diagnostic::Diagnostic::error("importing is not available"))
}
