use super::functions::FUNCTIONS;

#[test]
fn the_manual_has_every_function() {
    let manual = std::fs::read_to_string("docs/sketches.md").unwrap();
    for function in FUNCTIONS {
        assert!(manual.contains(&format!("`{}(", function.name())), "{}", function.signature);
    }
}
