//! What a released version stored must open, whole, in this one.

use sha2::{Digest, Sha256};

use crate::support::*;

/// The working directory has the files of `tests/fixtures/a121c3d`, with the pack as the sketch.
fn released() -> Folder {
    let folder = Folder::new();
    folder.copy_in(&project("tests/fixtures/a121c3d"), "");
    std::fs::rename(folder.path("pack"), folder.path("s")).unwrap();
    folder
}

#[test]
fn a_pack_and_its_values_give_the_same_picture() {
    need!("vulkan");
    let folder = released();
    assert_near(&folder.render("--target source").values, &Array::parse(&folder.read("source.npy")).values, 1e-3);
    assert_eq!(folder.live("").ask("status")["params"], json!({ "gain": 1.5, "tint": [1.0, 0.5, 0.25] }));
}

#[test]
fn fits_of_both_schemas_give_the_same_pictures_and_are_saved_again_whole() {
    need!("vulkan");
    let folder = released();
    let mut session = folder.live("");
    for (name, schema, options) in [("timed", 1, "--time 1"), ("gridded", 2, "--parameter 0.3 --set gain=0.5")] {
        let picture = Array::parse(&folder.read(&format!("{name}.npy"))).values;
        for (backend, tolerance) in [("cpu", 1e-5), ("portable", 2e-3)] {
            let found = folder.array(&format!("eval s/fits/{name} --size 24x16 {options} --backend {backend}"));
            assert_near(&found.values, &picture, tolerance);
        }
        session.ask_all(&[&format!("view {name}"), &format!("load {name}"), &format!("save {name}-again")]);
        let [old, new] =
            [name.to_owned(), format!("{name}-again")].map(|fit| folder.manifest(&format!("s/fits/{fit}")));
        assert_eq!(old["schema"], schema);
        assert_eq!(old, new);
    }
}

#[test]
fn a_capture_trains_the_network_that_it_names() {
    let folder = released().without_driver();
    let done = folder.run("learn capture.npz --out fit --steps 200 --json").ok().events().pop().unwrap();
    assert!(done["holdout_mse"].as_f64().unwrap() < 1e-4, "{done}");
    let [found, wanted] = ["fit", "s/fits/gridded"].map(|fit| folder.manifest(fit));
    for field in ["shape", "encoding", "inputs"] {
        assert_eq!(found[field], wanted[field]);
    }
}

#[test]
fn the_fits_that_a_killed_session_left_are_rescued() {
    need!("vulkan");
    let folder = released();
    // That release named the folder after the path of the script.
    let digest = Sha256::digest(folder.path("s/sketch.rhai").as_os_str().as_encoded_bytes());
    let prefix: String = digest[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    folder.copy_in(&folder.path("rescue"), &format!(".cache/rescue/{prefix}-aTuj80"));
    drop(folder.live(""));
    for number in ["001", "002"] {
        assert_eq!(folder.manifest(&format!("s/fits/rescued-{number}")), folder.manifest(&format!("rescue/{number}")));
    }
}
