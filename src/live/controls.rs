//! The values of the params: set by commands, kept in the folder, or moved by sliders and controllers.

use std::collections::BTreeSet;

use serde_json::json;

use super::command::Midi;
use super::event::{Callback, Events, Reply};
use crate::control::ports::{self, MidiEvent};
use crate::control::{Binding, KeptValues, Knob, Motion, osc};
use crate::diagnostic::{Diagnostic, Result, bail, listed, shown};
use crate::engine::Engine;
use crate::plan::{Orbit, Params, Plan, Value};
use crate::sketch::{Request, Sketch};

/// A sender that gets something wrong does so many times a second.
const MOST_WARNINGS: usize = 32;

pub enum Controller {
    Slider(Knob, Motion),
    Osc(osc::Change),
    Midi(MidiEvent),
}

pub struct Controls {
    request: Request,
    events: Events,
    /// From `--set`, `set` and controllers. They come before the kept ones.
    set: Params,
    /// What `keep` would write, but for the values in `set`.
    kept: KeptValues,
    /// The file as it was last read or written, which tells an edit by hand.
    on_disk: KeptValues,
    has_refreshed: bool,
    /// From `--midi`.
    midi_port: Option<String>,
    on_midi: Callback<MidiEvent>,
    listens_to_midi: bool,
    /// The knob that the next control to move will be bound to.
    knob_to_bind: Option<Knob>,
    /// Each is given once.
    warnings: BTreeSet<String>,
}

pub fn no_sketch() -> Diagnostic {
    Diagnostic::error("no sketch is running yet; mend the error and save")
}

fn plan_of(engine: Option<&Engine>) -> Result<&Plan> {
    engine.map(|engine| &engine.sketch().plan).ok_or_else(no_sketch)
}

impl Controls {
    pub fn new(
        request: Request,
        set: Params,
        midi_port: Option<String>,
        on_midi: Callback<MidiEvent>,
        events: Events,
    ) -> Self {
        Self {
            request,
            events,
            set,
            kept: KeptValues::default(),
            on_disk: KeptValues::default(),
            has_refreshed: false,
            midi_port,
            on_midi,
            listens_to_midi: false,
            knob_to_bind: None,
            warnings: BTreeSet::new(),
        }
    }

    /// Every value that takes the place of a default.
    pub fn values(&self) -> Params {
        self.kept.with_overrides(&self.set)
    }

    /// Where the values file puts the cameras.
    pub fn kept_orbit(&self) -> Orbit {
        self.kept.orbit
    }

    /// Takes in the values file, and gives whether it has changed.
    fn read_kept(&mut self) -> Result<bool> {
        let found = KeptValues::read(&self.request)?;
        let has_changed = found != self.on_disk;
        if has_changed {
            self.kept = found.clone();
            self.on_disk = found;
        }
        Ok(has_changed)
    }

    /// Call this for each load. A damaged values file is no reason to stop a good sketch.
    pub fn refresh(&mut self) {
        match self.read_kept() {
            Ok(true) if !self.kept.params.is_empty() => {
                let path = KeptValues::path(&self.request);
                self.events.note(format!("{} sets {}", shown(&path), listed(self.kept.params.keys())));
            }
            Ok(_) => {}
            Err(error) => self.events.problem(error.into_warning()),
        }
        if !self.has_refreshed && (self.midi_port.is_some() || !self.kept.midi.is_empty()) {
            self.listen_to_midi();
        }
        self.has_refreshed = true;
    }

    /// Such values stay, in case the param comes back. Those from the command line are probably typos.
    pub fn warn_of_unused_values(&self, sketch: &Sketch) {
        for warning in self.kept.mismatch_warnings(sketch, &KeptValues::path(&self.request)) {
            self.events.problem(warning);
        }
        for (name, value) in &self.set {
            if let Err(why) = sketch.plan.accept(name, value) {
                self.events.problem(Diagnostic::warning(format!("--set: {why}")));
            }
        }
    }

    pub fn set(&mut self, engine: Option<&Engine>, name: String, value: &Value) -> Result<Reply> {
        let value = plan_of(engine)?.accept(&name, value).map_err(Diagnostic::error)?;
        let reply = Reply::text(format!("{name} = {value}"));
        self.set.insert(name, value);
        Ok(reply)
    }

    /// With no `name`, it is for every param.
    pub fn unset(&mut self, engine: Option<&Engine>, name: Option<String>) -> Result<Reply> {
        if let Some(param) = name.clone().filter(|name| !self.values().contains_key(name)) {
            Knob { param, component: None }.find(&plan_of(engine)?.params).map_err(Diagnostic::error)?;
        }
        for values in [&mut self.set, &mut self.kept.params] {
            values.retain(|known, _| name.as_ref().is_some_and(|name| name != known));
        }
        if name.is_none() {
            self.kept.orbit = Orbit::default();
        }
        let what = name.unwrap_or("every param".into());
        let hint = if (&self.kept.params, self.kept.orbit) == (&self.on_disk.params, self.on_disk.orbit) {
            ""
        } else {
            "; `keep` makes that last"
        };
        Ok(Reply::text(format!("{what} is as the script says{hint}")))
    }

    pub fn keep(&mut self, engine: Option<&Engine>, orbit: Orbit) -> Result<Reply> {
        // A file that cannot be read is never overwritten.
        self.read_kept()?;
        let plan = plan_of(engine)?;
        let accepted = |(name, value): (&String, &Value)| Some((name.clone(), plan.accept(name, value).ok()?));
        let accepted: Params = self.set.iter().filter_map(accepted).collect();
        let mut kept = self.kept.clone();
        kept.params = kept.with_overrides(&accepted);
        // A drag also moves `iMouse`, and is then no view to keep.
        if plan.follows_the_orbit() {
            kept.orbit = orbit;
        }
        let path = KeptValues::path(&self.request);
        kept.write(&path)?;
        self.set.retain(|name, _| !accepted.contains_key(name));
        let bindings = if kept.midi.is_empty() { "" } else { ", and the MIDI bindings" };
        let view = if kept.orbit == Orbit::default() { "" } else { ", and the view" };
        let text = format!("kept in {}: {}{bindings}{view}", shown(&path), listed(kept.params.keys()));
        self.on_disk = kept.clone();
        self.kept = kept;
        Ok(Reply::text(text).with(json!({ "path": path.to_string_lossy() })))
    }

    fn listen_to_midi(&mut self) {
        if !self.listens_to_midi {
            self.listens_to_midi = true;
            let on_midi = self.on_midi.clone();
            ports::listen(self.midi_port.clone(), move |event| on_midi(event));
        }
    }

    pub fn midi(&mut self, engine: Option<&Engine>, request: Midi) -> Result<Reply> {
        self.knob_to_bind = None;
        let text = match request {
            Midi::List if self.kept.midi.is_empty() => "nothing is bound; `midi learn NAME` binds a param".into(),
            Midi::List => {
                let line = |Binding { control, knob }: &Binding| format!("{control} moves `{knob}`");
                self.kept.midi.iter().map(line).collect::<Vec<_>>().join("\n")
            }
            Midi::Learn(knob) => {
                knob.find(&plan_of(engine)?.params).map_err(Diagnostic::error)?;
                let text = format!("move the control for `{knob}`; `midi` cancels");
                self.knob_to_bind = Some(knob);
                text
            }
            Midi::Forget(knob) => {
                let is_meant = |bound: &Knob| *bound == knob || knob.component.is_none() && bound.param == knob.param;
                if !self.kept.midi.iter().any(|binding| is_meant(&binding.knob)) {
                    bail!("no control is bound to `{knob}`");
                }
                self.kept.midi.retain(|binding| !is_meant(&binding.knob));
                format!("no control moves `{knob}` now")
            }
        };
        self.listen_to_midi();
        Ok(Reply::text(text).with(json!({ "bindings": self.kept.midi })))
    }

    /// Gives whether a param has been set.
    pub fn obey(&mut self, engine: Option<&Engine>, controller: Controller) -> bool {
        let (source, motions) = match controller {
            Controller::Slider(knob, motion) => ("slider", Ok(vec![(knob, motion)])),
            Controller::Osc(change) => ("OSC", change.map(|change| vec![change])),
            Controller::Midi(event) => ("MIDI", self.hear_midi(event)),
        };
        let motions = motions.inspect_err(|why| self.warn_once(source, why)).unwrap_or_default();
        let Ok(plan) = plan_of(engine) else { return false };
        let mut has_set = false;
        for (knob, motion) in motions {
            match self.turn(plan, &knob, &motion) {
                Ok(()) => has_set = true,
                Err(why) => self.warn_once(source, &why),
            }
        }
        has_set
    }

    fn warn_once(&mut self, source: &str, why: &str) {
        let warning = format!("{source}: {why}");
        if self.warnings.len() < MOST_WARNINGS && !self.warnings.contains(&warning) {
            self.events.problem(Diagnostic::warning(&warning));
            self.warnings.insert(warning);
        }
    }

    /// Gives the knobs that the event moves.
    fn hear_midi(&mut self, event: MidiEvent) -> Result<Vec<(Knob, Motion)>, String> {
        let (control, motion) = match event {
            MidiEvent::Moved(control, motion) => (control, motion),
            MidiEvent::Connected(port) => {
                self.events.note(format!("MIDI: listening to {port}"));
                return Ok(Vec::new());
            }
            MidiEvent::Warning(why) => return Err(why),
            MidiEvent::Ended(why) => {
                self.listens_to_midi = false;
                self.events.problem(Diagnostic::warning(format!("MIDI is off: {why}; `midi` tries again")));
                return Ok(Vec::new());
            }
        };
        // The release of a key that was down before is not the move that was asked for.
        if let Some(knob) = self.knob_to_bind.take_if(|_| motion != Motion::Press(0.0)) {
            self.events.note(format!("{control} moves `{knob}`; `keep` makes that last"));
            self.kept.midi.retain(|binding| binding.control != control && binding.knob != knob);
            self.kept.midi.push(Binding { control, knob });
        }
        let bound = self.kept.midi.iter().filter(|binding| binding.control == control);
        Ok(bound.map(|binding| (binding.knob.clone(), motion.clone())).collect())
    }

    fn turn(&mut self, plan: &Plan, knob: &Knob, motion: &Motion) -> Result<(), String> {
        let param = knob.find(&plan.params)?;
        let current = self.set.get(&param.name).or(self.kept.params.get(&param.name));
        let current = current.and_then(|value| param.accept(value).ok()).unwrap_or_else(|| param.default.clone());
        self.set.insert(param.name.clone(), knob.turn(param, &current, motion)?);
        Ok(())
    }
}
