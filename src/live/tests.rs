//! What no test's window system can be made to send.

use std::sync::mpsc::channel;

use super::*;
use crate::engine::Context;
use crate::kernel::KernelContext;
use crate::plan::Params;
use crate::shader::Compiler;
use crate::sketch::Request;

#[test]
fn a_size_of_zero_keeps_the_targets_as_they_were() {
    let Some(gpu) = crate::gpu::for_tests(false) else { return };
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("sketch.rhai"), "target(\"out\");").unwrap();
    let request = Request { path: folder.path().into(), ..Request::default() };
    let settings = Settings {
        request,
        size: [40, 30],
        params: Params::new(),
        midi: None,
        peripherals: Default::default(),
        is_scripted: true,
    };
    let inbox = Inbox::new();
    let (events, heard) = channel();
    let lines = ["probe 39 29", "status"].map(|line| Input::Line(line.into()));
    let all = [Input::Resized([0, 0], 1.0)].into_iter().chain(lines).chain([Input::EndOfLines]);
    all.for_each(|input| inbox.sender().send(input).unwrap());
    let context = Context::live(KernelContext { gpu, compiler: Compiler::start() });
    Session::new(context, settings, inbox, Events::new(move |event| drop(events.send(event)))).unwrap().run();
    let replies: Vec<_> =
        heard.try_iter().flat_map(|event| event.json()).filter(|event| event["event"] != "loaded").collect();
    assert!(
        replies.len() == 2 && replies[0]["ok"] == true && replies[1]["size"] == serde_json::json!([40, 30]),
        "{replies:?}"
    );
}
