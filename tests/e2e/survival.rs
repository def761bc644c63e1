//! Nothing that is saved may end the session or cost a fit.

mod diverging;
mod failures;
mod keeping;
mod limits;
mod loops;
mod piping;
mod resuming;
mod scripts;
mod strangers;
mod unsaved;

const DRAW: &str = r#"draw(target("out", #{ size: [64, 64], format: "rgba32f" }), #{ fragment: "a.frag" });"#;
