//! What the window shows, and where.

use super::command::VIEWS;
use super::curve::CurveCache;
use super::event::Reply;
use super::layout::{self, Three};
use super::lens::Lens;
use super::scene::{Content, Panel, Scene, Screen};
use crate::diagnostic::{Result, bail, choices};
use crate::engine::{Context, Engine, Learner, inspection};
use crate::gpu::Rect;
use crate::plan::{Resource, Size};

/// The height of a label, and the gap between panels, at a display scale of 1.
const LABEL_HEIGHT: f64 = 22.0;
const GAP: f64 = 6.0;

/// What one panel shows.
struct Subject {
    label: Option<String>,
    resource: Resource,
    /// With a teacher, the panel shows the error against it.
    teacher: Option<Resource>,
}

pub struct Viewport {
    screen: Option<Box<dyn Screen>>,
    pub size: Size,
    /// Pixels for each logical pixel of the display.
    pub scale: f64,
    pub is_visible: bool,
    /// One of `VIEWS`, or a target. With `None`, the script decides.
    view: Option<String>,
    /// The learner that was last picked by name.
    learner: Option<String>,
    pub lens: Lens,
    curve: CurveCache,
}

impl Viewport {
    pub fn new(size: Size) -> Self {
        Self {
            screen: None,
            size,
            scale: 1.0,
            is_visible: true,
            view: None,
            learner: None,
            lens: Lens::default(),
            curve: CurveCache::default(),
        }
    }

    /// With no `context`, the screen waits for `reattach`.
    pub fn attach(&mut self, mut screen: Box<dyn Screen>, context: Option<&Context>) -> Result<()> {
        match context {
            Some(context) => screen.attach(&context.kernels)?,
            None => screen.release(),
        }
        self.screen = Some(screen);
        Ok(())
    }

    pub fn reattach(&mut self, context: &Context) -> Result<()> {
        self.screen.iter_mut().try_for_each(|screen| screen.attach(&context.kernels))
    }

    pub fn release_device(&mut self) {
        self.screen.iter_mut().for_each(|screen| screen.release());
    }

    /// Gives whether the window can be seen. Minimising gives a size of zero, which must not wipe the targets.
    pub fn resize(&mut self, size: Size, scale: f64) -> bool {
        self.is_visible = !size.contains(&0);
        if self.is_visible {
            self.size = size;
            self.scale = scale;
        }
        self.is_visible
    }

    pub fn can_present(&self) -> bool {
        self.is_visible && self.screen.is_some()
    }

    pub fn set_fullscreen(&self, wanted: Option<bool>) -> Result<Reply> {
        let Some(screen) = &self.screen else { bail!("there is no window") };
        Ok(Reply::text(format!("fullscreen is {}", if screen.set_fullscreen(wanted) { "on" } else { "off" })))
    }

    pub fn choose_view(&mut self, engine: &Engine, name: String) -> Result<Reply> {
        let sketch = engine.sketch();
        let picked = self.learner_in(engine).map(|learner| learner.name.clone());
        let target = sketch.plan.find(&name).ok();
        let is_of_learner = VIEWS.contains(&name.as_str());
        match target {
            _ if is_of_learner && picked.is_some() => {}
            Some(Resource::Target(_) | Resource::Depth(_)) => {}
            Some(_) => bail!("`{name}` is a buffer, which has no picture; `probe` and `snap` can read it"),
            None if name == "source" => {}
            None if is_of_learner => bail!("the sketch has no learner; type `learn` to add one"),
            None => {
                let known = VIEWS.into_iter().chain(
                    sketch.plan.named().filter(|(_, named)| matches!(named, Resource::Target(_))).map(|(name, _)| name),
                );
                bail!("there is no view `{name}`; {}", choices(&name, known))
            }
        }
        let names_a_learner = target.and_then(|target| sketch.learner_of(target)).is_some();
        self.learner = if names_a_learner { Some(name.clone()) } else { picked };
        let reply = Reply::text(format!("showing {name}"));
        self.view = Some(name);
        Ok(reply)
    }

    /// The learner that views and commands mean.
    pub fn learner_in<'a>(&self, engine: &'a Engine) -> Option<&'a Learner> {
        let picked = engine.learners.iter().find(|learner| Some(&learner.name) == self.learner.as_ref());
        let main = engine.sketch().main_learner();
        picked.or_else(|| engine.learners.iter().find(|learner| Some(learner.pass) == main))
    }

    fn subjects(&self, engine: &Engine) -> Vec<Subject> {
        match inspection::watched(engine) {
            Some(watch) => {
                vec![Subject { label: Some(watch.point.to_string()), resource: Resource::Watch, teacher: None }]
            }
            None => self.chosen_subjects(engine),
        }
    }

    /// The pictures that are in view unless a watch is.
    pub fn chosen(&self, engine: &Engine) -> Vec<Resource> {
        self.chosen_subjects(engine)
            .into_iter()
            .flat_map(|subject| [Some(subject.resource), subject.teacher])
            .flatten()
            .collect()
    }

    /// A view that no longer suits the sketch falls back on what the script says, and comes back if it suits again.
    fn chosen_subjects(&self, engine: &Engine) -> Vec<Subject> {
        let sketch = engine.sketch();
        let name = self.view.as_deref().unwrap_or_default();
        let named = sketch.plan.find(name).ok().filter(|resource| !matches!(resource, Resource::Buffer(_)));
        if let Some(learner) = self.learner_in(engine) {
            let labelled = |label: &str, resource, teacher| Subject { label: Some(label.into()), resource, teacher };
            let source = labelled("source", learner.teacher(), None);
            let learned = labelled(&learner.name, learner.output(), None);
            let error = labelled("absolute error × 8", learner.output(), Some(learner.teacher()));
            let shows_a_learner =
                named.is_none() && sketch.shown().and_then(|shown| sketch.learner_of(shown)).is_some();
            match name {
                "source" => return vec![source],
                "learned" => return vec![learned],
                "error" => return vec![error],
                _ if name == "compare" || shows_a_learner => return vec![source, learned, error],
                _ => {}
            }
        }
        named.or(sketch.shown()).map(|resource| Subject { label: None, resource, teacher: None }).into_iter().collect()
    }

    pub fn view_name(&self, engine: &Engine) -> String {
        match &self.subjects(engine)[..] {
            [_, _, _] => "compare".into(),
            [Subject { teacher: Some(_), .. }] => "error".into(),
            [Subject { label: Some(label), .. }] => label.clone(),
            other => other.first().map(|only| engine.sketch().plan.name_of(only.resource)).unwrap_or_default(),
        }
    }

    /// What `probe` and `snap` mean with no target named: the picture in view, or of three, the learned one.
    pub fn viewed(&self, engine: &Engine) -> Option<Resource> {
        self.subjects(engine).last().map(|subject| subject.resource)
    }

    fn label_height(&self) -> u32 {
        (LABEL_HEIGHT * self.scale.round().clamp(1.0, 2.0)) as u32
    }

    /// Where each panel is in the window.
    pub fn panels(&self, engine: &Engine) -> Vec<Rect> {
        self.layout(engine).panels
    }

    fn layout(&self, engine: &Engine) -> Three {
        match &self.subjects(engine)[..] {
            [] => Three::default(),
            [only] => Three {
                panels: layout::one(self.size, engine.size_of(only.resource)).into_iter().collect(),
                spare: None,
            },
            [source, ..] => layout::three(
                self.size,
                engine.size_of(source.resource),
                self.label_height(),
                (GAP * self.scale) as u32,
            ),
        }
    }

    /// The resources that a frame must bring up to date, and the size at which they are shown.
    pub fn wanted(&self, engine: &Engine) -> (Vec<Resource>, Option<Size>) {
        // With no window, nobody sees a network's picture until a command asks for it.
        let is_seen = |resource: &Resource| {
            self.is_visible && (self.screen.is_some() || engine.sketch().learner_of(*resource).is_none())
        };
        let viewed = self.subjects(engine).into_iter().flat_map(|subject| [Some(subject.resource), subject.teacher]);
        let largest = self.panels(engine).into_iter().map(|panel| panel.size).max();
        let zoomed = largest.map(|size| size.map(|side| (f64::from(side) * self.lens.zoom) as u32));
        (viewed.flatten().filter(is_seen).collect(), zoomed)
    }

    /// It never waits. `is_last` is whether training has stopped. Gives false if the window cannot take a picture yet.
    pub fn present(&mut self, engine: Option<&Engine>, banner: Option<String>, is_last: bool) -> Result<bool> {
        let panels = engine.map_or(Ok(Vec::new()), |engine| self.filled_panels(engine))?;
        let spare = engine.and_then(|engine| self.layout(engine).spare.zip(self.learner_in(engine)));
        let curve = spare.map(|(rect, learner)| (rect, self.curve.get(&learner.state.history, rect.size, is_last)));
        let scene = Scene { size: self.size, display_scale: self.scale, panels, lens: self.lens, curve, banner };
        self.screen.as_mut().map_or(Ok(true), |screen| screen.present(&scene))
    }

    fn filled_panels(&self, engine: &Engine) -> Result<Vec<Panel>> {
        let mut panels = Vec::new();
        for (subject, rect) in self.subjects(engine).into_iter().zip(self.panels(engine)) {
            let (image, extent) = engine.image(subject.resource)?;
            let teacher = subject.teacher.map(|teacher| engine.image(teacher)).transpose()?.map(|(image, _)| image);
            let srgb = teacher.is_none() && engine.sketch().plan.is_srgb(subject.resource);
            let label_corner = [rect.corner[0], rect.corner[1].saturating_sub(self.label_height())];
            // The first label also tells of the lens, which would otherwise be forgotten.
            let lens = self.lens.describe().filter(|_| panels.is_empty()).map(|settings| format!("[{settings}]"));
            let label = subject.label.into_iter().chain(lens).reduce(|name, lens| format!("{name} {lens}"));
            let label = label.map(|text| (text, label_corner));
            let watched = inspection::watched(engine).map(|watch| watch.ty);
            // The fit of a target with one channel is grey, as that is.
            let is_grey =
                engine.learners.iter().any(|learner| learner.output() == subject.resource && learner.channels == 1);
            panels.push(Panel { rect, label, content: Content { image, extent, srgb, is_grey, teacher, watched } });
        }
        Ok(panels)
    }
}
