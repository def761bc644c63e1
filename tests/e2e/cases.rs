//! The small inputs in `tests/cases`, each made from a kind of file that other tools have been reported to get wrong.
//! A folder's `expected.json` has the arguments and the right pixels, or else the warning that is owed.

use crate::support::*;

/// `None` if it comes out right.
fn fault(case: &std::path::Path) -> Option<String> {
    let folder = Folder::new();
    folder.copy_in(case, "");
    let expected: Value = serde_json::from_slice(&folder.read("expected.json")).unwrap();
    let arguments: Vec<&str> =
        expected["arguments"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    let run = folder.run(&format!("{} --out out.npy", arguments.join(" ")));
    let lacks_feature = expected["feature"].as_str().is_some_and(|feature| run.stderr.contains(feature));
    if run.code != Some(0) {
        return (!lacks_feature).then_some(run.stderr);
    }
    let warning = expected["warning"].as_str();
    if warning.map_or(run.stderr.contains("warning"), |warning| !run.stderr.contains(warning)) {
        return Some(format!("expected the warning {warning:?}: {}", run.stderr));
    }
    let picture = Array::parse(&folder.read("out.npy"));
    expected["pixels"].as_array().unwrap().iter().find_map(|pixel| {
        let found = picture.pixel(number(pixel, "x") as usize, number(pixel, "y") as usize);
        let wanted = pixel["value"].as_array().unwrap();
        let is_right = wanted.iter().zip(found).all(|(wanted, found)| (wanted.as_f64().unwrap() - found).abs() < 0.012);
        (!is_right).then(|| format!("{found:?} is not {pixel}"))
    })
}

#[test]
fn every_case_gives_its_pixels_or_its_warning() {
    need!("vulkan");
    let cases: Vec<_> = std::fs::read_dir(project("tests/cases")).unwrap().map(|entry| entry.unwrap().path()).collect();
    let faults: Vec<_> = cases.iter().filter_map(|case| Some((case.file_name(), fault(case)?))).collect();
    assert!(!cases.is_empty() && faults.is_empty(), "{faults:#?}");
}
