//! Params that are kept in the folder, or moved by sliders and controllers.

use std::collections::BTreeSet;

use serde_json::json;

use super::command::Midi;
use super::{Event, Input, Reply, Session};
use crate::control::ports::{self, News};
use crate::control::{Binding, KeptValues, Knob, Motion, osc};
use crate::diagnostic::{Diagnostic, Kind, Result, bail, listed, shown};
use crate::plan::Params;

/// A sender that gets something wrong does so many times a second.
const MOST_COMPLAINTS: usize = 32;

pub enum Controller {
    Slider(Knob, Motion),
    Osc(osc::Change),
    Midi(News),
}

#[derive(Default)]
pub struct Controls {
    /// What `keep` would write, but for the values that were `set`.
    pub kept: KeptValues,
    /// The file as it was last read or written, which tells an edit by hand.
    on_disk: KeptValues,
    /// The knob that the next control to move will be bound to.
    learning: Option<Knob>,
    listens_to_midi: bool,
    complaints: BTreeSet<String>,
}

impl Session {
    /// Every value that takes the place of a default.
    pub(super) fn values(&self) -> Params {
        self.controls.kept.under(&self.settings.params)
    }

    /// Takes in the values file, and gives whether it has changed.
    fn read_kept(&mut self) -> Result<bool> {
        let found = KeptValues::read(&self.settings.request)?;
        let changed = found != self.controls.on_disk;
        if changed {
            (self.controls.kept, self.controls.on_disk) = (found.clone(), found);
        }
        Ok(changed)
    }

    /// For each load. A damaged values file is no reason to stop a good sketch.
    pub(super) fn refresh_kept(&mut self) {
        let path = KeptValues::path(&self.settings.request);
        match self.read_kept() {
            Ok(true) if !self.controls.kept.params.is_empty() => {
                let names = listed(self.controls.kept.params.keys());
                (self.emit)(Event::Note(format!("{} sets {names}", shown(&path))));
            }
            Ok(_) => {}
            Err(error) => (self.emit)(Event::Problem(Diagnostic { kind: Kind::Warning, ..error })),
        }
        if !self.has_tried_a_load() && (self.settings.midi.is_some() || !self.controls.kept.midi.is_empty()) {
            self.listen_to_midi();
        }
    }

    pub(super) fn keep(&mut self) -> Result<Reply> {
        // A file that cannot be read is never overwritten.
        self.read_kept()?;
        let (sketch, path) = (self.engine()?.sketch().clone(), KeptValues::path(&self.settings.request));
        let suited = |(name, value): (&String, _)| Some((name.clone(), sketch.accept(name, value).ok()?));
        let (set, mut kept): (Params, _) =
            (self.settings.params.iter().filter_map(suited).collect(), self.controls.kept.clone());
        kept.params = kept.under(&set);
        kept.write(&path)?;
        self.settings.params.retain(|name, _| !set.contains_key(name));
        let bindings = if kept.midi.is_empty() { "" } else { ", and the MIDI bindings" };
        let text = format!("kept in {}: {}{bindings}", shown(&path), listed(kept.params.keys()));
        (self.controls.kept, self.controls.on_disk) = (kept.clone(), kept);
        Ok(Reply::text(text).with(json!({ "path": path.to_string_lossy() })))
    }

    pub(super) fn unset(&mut self, name: Option<String>) -> Result<Reply> {
        if let Some(name) = name.clone().filter(|name| !self.values().contains_key(name)) {
            Knob { param: name, component: None }
                .find(&self.engine()?.sketch().plan.params)
                .map_err(Diagnostic::error)?;
        }
        for values in [&mut self.settings.params, &mut self.controls.kept.params] {
            values.retain(|known, _| name.as_ref().is_some_and(|name| name != known));
        }
        let unsaved = self.controls.kept.params != self.controls.on_disk.params;
        let (what, hint) =
            (name.unwrap_or("every param".into()), if unsaved { "; `keep` makes that last" } else { "" });
        Ok(Reply::text(format!("{what} is as the script says{hint}")))
    }

    fn listen_to_midi(&mut self) {
        if !std::mem::replace(&mut self.controls.listens_to_midi, true) {
            let session = self.inbox.sender();
            ports::listen(self.settings.midi.clone(), move |news| {
                let _ = session.send(Input::Controller(Controller::Midi(news)));
            });
        }
    }

    pub(super) fn midi(&mut self, request: Midi) -> Result<Reply> {
        self.controls.learning = None;
        let text = match request {
            Midi::List if self.controls.kept.midi.is_empty() => {
                "nothing is bound; `midi learn NAME` binds a param".into()
            }
            Midi::List => {
                let line = |Binding { control, knob }: &Binding| format!("{control} moves `{knob}`");
                self.controls.kept.midi.iter().map(line).collect::<Vec<_>>().join("\n")
            }
            Midi::Learn(knob) => {
                knob.find(&self.engine()?.sketch().plan.params).map_err(Diagnostic::error)?;
                format!("move the control for `{}`; `midi` cancels", self.controls.learning.insert(knob))
            }
            Midi::Forget(knob) => {
                let bindings = &mut self.controls.kept.midi;
                let meant = |binding: &mut Binding| {
                    binding.knob == knob || knob.component.is_none() && binding.knob.param == knob.param
                };
                if bindings.extract_if(.., meant).count() == 0 {
                    bail!("no control is bound to `{knob}`");
                }
                format!("no control moves `{knob}` now")
            }
        };
        self.listen_to_midi();
        Ok(Reply::text(text).with(json!({ "bindings": self.controls.kept.midi })))
    }

    pub(super) fn obey(&mut self, controller: Controller) {
        let (source, outcome) = match controller {
            Controller::Slider(knob, motion) => ("slider", self.turn(&knob, &motion)),
            Controller::Osc(change) => ("OSC", change.and_then(|(knob, motion)| self.turn(&knob, &motion))),
            Controller::Midi(news) => ("MIDI", self.hear_midi(news)),
        };
        let Err(why) = outcome else { return };
        let (complaint, complaints) = (format!("{source}: {why}"), &mut self.controls.complaints);
        if complaints.len() < MOST_COMPLAINTS && complaints.insert(complaint.clone()) {
            (self.emit)(Event::Problem(Diagnostic::warning(complaint)));
        }
    }

    fn hear_midi(&mut self, news: News) -> Result<(), String> {
        let (control, motion) = match news {
            News::Moved(control, motion) => (control, motion),
            News::Connected(port) => {
                (self.emit)(Event::Note(format!("MIDI: listening to {port}")));
                return Ok(());
            }
            News::Trouble(why) => return Err(why),
            News::Ended(why) => {
                self.controls.listens_to_midi = false;
                (self.emit)(Event::Problem(Diagnostic::warning(format!("MIDI is off: {why}; `midi` tries again"))));
                return Ok(());
            }
        };
        // The release of a key that was down before is not the move that was asked for.
        if let Some(knob) = self.controls.learning.take_if(|_| motion != Motion::Press(0.0)) {
            (self.emit)(Event::Note(format!("{control} moves `{knob}`; `keep` makes that last")));
            self.controls.kept.midi.retain(|binding| binding.control != control && binding.knob != knob);
            self.controls.kept.midi.push(Binding { control, knob });
        }
        let bindings = self.controls.kept.midi.clone();
        let mut bound = bindings.iter().filter(|binding| binding.control == control);
        bound.try_for_each(|binding| self.turn(&binding.knob, &motion))
    }

    fn turn(&mut self, knob: &Knob, motion: &Motion) -> Result<(), String> {
        let Some(sketch) = self.engine.as_ref().map(|engine| engine.sketch()) else { return Ok(()) };
        let param = knob.find(&sketch.plan.params)?;
        let set = self.settings.params.get(&param.name).or(self.controls.kept.params.get(&param.name));
        let value = set.and_then(|value| param.accept(value).ok()).unwrap_or_else(|| param.default.clone());
        self.settings.params.insert(param.name.clone(), knob.turn(param, &value, motion)?);
        (self.pacing.needs_frame, self.halted) = (true, None);
        Ok(())
    }
}
