//! Nothing that is saved may end the session or cost a fit.

mod failures;
mod keeping;
mod limits;
mod loops;
mod scripts;
mod strangers;

const DRAW: &str = r#"draw(target("out", #{ size: [64, 64], format: "rgba32f" }), #{ fragment: "a.frag" });"#;
