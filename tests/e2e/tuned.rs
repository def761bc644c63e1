//! What a session does on a GPU. A software driver is told to do the same.

use crate::learning::wave;
use crate::support::*;

fn as_a_gpu(options: &str) -> Folder {
    wave(&format!("hidden: [16], slices: 9, {options}")).with_env("PUPIL_TUNE_AS_GPU", "1")
}

fn once_tuned(session: &mut Session) -> Value {
    eventually("autotuning to end", || Some(session.ask("status")).filter(|status| status["autotuning"] == false))
}

#[test]
fn the_choice_applies_to_the_running_fit_and_the_next_session_starts_on_it() {
    need!("vulkan");
    let folder = as_a_gpu("batch: 300");
    let mut session = folder.live("");
    assert_eq!(session.ask("status")["autotuning"], true);
    let tuned = once_tuned(&mut session);
    eventually("the fit to go on", || session.ask("status")["holdout_loss"].as_f64().filter(|&loss| loss < 1e-3));
    assert_eq!((session.count("loaded"), session.count("warning"), &tuned["batch"]), (1, 0, &json!(300)));
    drop(session);
    let again = folder.live("").ask("status");
    assert_eq!((&again["autotuning"], &again["backend"]), (&json!(false), &tuned["backend"]));
}

#[test]
fn a_count_keeps_the_recipes_batch_whatever_a_live_fit_takes() {
    need!("vulkan");
    let folder = as_a_gpu("");
    let mut session = folder.live("");
    let batch = once_tuned(&mut session)["batch"].as_u64().unwrap();
    // No GPU is kept busy by so small a network and batch.
    assert!(batch > 256 || batch == 256 && !has_gpu());
    session.ask_all(&["learn off", "reset", "learn 20", "save counted"]);
    assert!(folder.text("s/fits/counted/weights.json").contains("\"batchSize\": 256"));
    for options in ["recipe: \"classic\"", "steps: 50"] {
        folder.edit("s/sketch.rhai", "slices: 9, ", &format!("{options}, slices: 9, "));
        session.loaded();
        assert_eq!(once_tuned(&mut session)["batch"], 256);
        folder.edit("s/sketch.rhai", &format!("{options}, "), "");
        session.loaded();
    }
}

#[test]
fn a_frame_fills_several_slices() {
    need!("vulkan");
    // With one update in each frame, the step counts the frames.
    let folder = as_a_gpu("backend: \"portable\", iterations_per_frame: 1, steps: 20");
    folder.edit("s/sketch.rhai", "slices: 9", "slices: 200");
    let mut session = folder.live("");
    let last = eventually("the steps", || Some(session.ask("status")).filter(|status| status["step"] == 20));
    assert!(last["teacher_renders"].as_u64().unwrap() > 30, "{last}");
}

#[test]
fn a_steady_frame_allocates_nothing() {
    need!("vulkan");
    let folder = as_a_gpu("recipe: \"classic\", backend: \"portable\"");
    // Checkpoints and the first frames fill the buffer pool. After that, some run of frames must allocate nothing.
    let mut session = folder.live("");
    eventually("fifty frames with no allocation", || {
        let before = session.ask("status");
        let last = before["frame"].as_f64().unwrap() + 50.0;
        eventually("the frames", || (session.status("frame") >= last).then_some(()));
        let after = session.ask("status");
        (after["device_allocations"] == before["device_allocations"] && after["step"] != before["step"]).then_some(())
    });
}
