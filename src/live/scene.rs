//! What the window shows, and where.

use std::sync::Arc;

use super::Session;
use crate::diagnostic::Result;
use crate::engine::{Engine, Learner};
use crate::gpu::{Image, Rect};
use crate::kernel::KernelContext;
use crate::plan::{Resource, Size};

/// The height of a label, and the gap between panels, at a display scale of 1.
const LABEL_HEIGHT: f64 = 22.0;
const GAP: f64 = 6.0;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum View {
    /// What the script says.
    Shown,
    /// One of `command::VIEWS`, or a target; with the learner that was picked by name, if any.
    Named { name: String, learner: Option<String> },
}

/// A front end that can show a scene.
pub trait Screen: Send {
    fn attach(&mut self, kernels: &KernelContext) -> Result<()>;

    /// Never waits. Gives false if the scene could not be shown yet.
    fn present(&mut self, scene: &Scene) -> Result<bool>;

    /// Enters or leaves fullscreen, or with `None` switches. Gives the new state.
    fn fill_display(&self, wanted: Option<bool>) -> bool;
}

/// The window, as the session knows it.
pub struct Display {
    pub screen: Option<Box<dyn Screen>>,
    pub scale: f64,
    pub visible: bool,
}

#[derive(Default)]
pub struct Scene {
    pub size: Size,
    pub display_scale: f64,
    pub panels: Vec<Panel>,
    /// The error of a failed load.
    pub banner: Option<String>,
}

pub struct Panel {
    pub rect: Rect,
    /// The text, and its top left corner.
    pub label: Option<(String, [u32; 2])>,
    pub content: Content,
}

pub struct Content {
    pub image: Arc<Image>,
    /// The part of the image that is filled.
    pub extent: Size,
    pub srgb: bool,
    /// With a teacher, the panel shows the error against it.
    pub teacher: Option<Arc<Image>>,
}

/// A panel before it has a place.
struct Subject {
    label: Option<String>,
    resource: Resource,
    against: Option<Resource>,
}

/// The largest equal rectangles with the aspect of `picture` that fit `window`, in centred rows, each under its label.
pub fn arrange(window: Size, picture: Size, count: u32, label: u32, gap: u32) -> Vec<Rect> {
    let size_with = |columns: u32| {
        let rows = count.div_ceil(columns);
        let room = [
            window[0].saturating_sub((columns + 1) * gap) / columns,
            window[1].saturating_sub(rows * label + gap) / rows,
        ];
        let scale = (f64::from(room[0]) / f64::from(picture[0])).min(f64::from(room[1]) / f64::from(picture[1]));
        picture.map(|side| (f64::from(side) * scale).round() as u32)
    };
    let columns = (1..=count).max_by_key(|&columns| size_with(columns)).unwrap_or(1);
    let size = size_with(columns);
    let top = window[1].saturating_sub(count.div_ceil(columns) * (size[1] + label) + gap) / 2;
    let place = |index: u32| {
        let (row, column) = (index / columns, index % columns);
        let left = (window[0] + gap).saturating_sub(columns.min(count - row * columns) * (size[0] + gap)) / 2;
        Rect { corner: [left + column * (size[0] + gap), top + row * (size[1] + label) + label], size }
    };
    (0..count).map(place).filter(|_| !size.contains(&0)).collect()
}

impl Session {
    /// The learner that views and commands mean.
    pub(super) fn learner_in<'a>(&self, engine: &'a Engine) -> Option<&'a Learner> {
        let picked =
            |learner: &&Learner| matches!(&self.view, View::Named { learner: Some(name), .. } if *name == learner.name);
        let main = engine.learners.iter().find(|learner| Some(learner.pass) == engine.sketch().main_learner());
        engine.learners.iter().find(picked).or(main)
    }

    /// A view that no longer suits the sketch falls back on what the script says, and comes back if it suits again.
    fn subjects(&self, engine: &Engine) -> Vec<Subject> {
        let (sketch, learner) = (engine.sketch(), self.learner_in(engine));
        let plain = |resource| vec![Subject { label: None, resource, against: None }];
        let of_learner = |learner: &Learner, parts: &[usize]| {
            let (teacher, output) = (Resource::Target(learner.learn.teacher), Resource::Target(learner.learn.output));
            let all = [
                ("source", teacher, None),
                (learner.name.as_str(), output, None),
                ("absolute error × 8", output, Some(teacher)),
            ];
            parts
                .iter()
                .map(|&part| Subject { label: Some(all[part].0.into()), resource: all[part].1, against: all[part].2 })
                .collect()
        };
        let name = if let View::Named { name, .. } = &self.view { name.as_str() } else { "" };
        match (name, learner, sketch.plan.find(name), sketch.shown()) {
            ("compare", Some(learner), ..) => of_learner(learner, &[0, 1, 2]),
            ("source", Some(learner), ..) => of_learner(learner, &[0]),
            ("learned", Some(learner), ..) => of_learner(learner, &[1]),
            ("error", Some(learner), ..) => of_learner(learner, &[2]),
            (_, _, Ok(resource @ Resource::Target(_)), _) => plain(resource),
            (_, Some(learner), _, Some(shown)) if sketch.learner_of(shown).is_some() => of_learner(learner, &[0, 1, 2]),
            (.., shown) => shown.map(plain).unwrap_or_default(),
        }
    }

    pub(super) fn view_name(&self, engine: &Engine) -> String {
        match &self.subjects(engine)[..] {
            [_, _, _] => "compare".into(),
            [Subject { against: Some(_), .. }] => "error".into(),
            [Subject { label: Some(label), .. }] => label.clone(),
            other => other.first().map(|only| engine.sketch().plan.name_of(only.resource)).unwrap_or_default(),
        }
    }

    /// What `probe` and `snap` mean with no target named: the picture in view, or of three, the learned one.
    pub(super) fn viewed(&self, engine: &Engine) -> Option<Resource> {
        self.subjects(engine).last().map(|subject| subject.resource)
    }

    fn label_height(&self) -> u32 {
        (LABEL_HEIGHT * self.display.scale.round().clamp(1.0, 2.0)) as u32
    }

    pub(super) fn rects(&self, engine: &Engine) -> Vec<Rect> {
        let subjects = self.subjects(engine);
        let Some(first) = subjects.first() else { return Vec::new() };
        let (label, gap) =
            if subjects.len() == 1 { (0, 0) } else { (self.label_height(), (GAP * self.display.scale) as u32) };
        arrange(self.settings.size, engine.size_of(first.resource), subjects.len() as u32, label, gap)
    }

    /// The resources that a frame must bring up to date, and the size at which they are shown.
    pub(super) fn wanted_of(&self, engine: &Engine) -> (Vec<Resource>, Option<Size>) {
        let viewed = self
            .subjects(engine)
            .into_iter()
            .flat_map(|subject| std::iter::once(subject.resource).chain(subject.against));
        // With no window, nobody sees a network's picture until a command asks for it.
        let seen = |resource: &Resource| {
            self.display.visible && (self.display.screen.is_some() || engine.sketch().learner_of(*resource).is_none())
        };
        (viewed.filter(seen).collect(), self.rects(engine).first().map(|rect| rect.size))
    }

    pub(super) fn scene(&self) -> Result<Scene> {
        let banner = self.halted.as_ref().or(self.error.as_ref()).map(ToString::to_string);
        let mut scene =
            Scene { size: self.settings.size, display_scale: self.display.scale, panels: Vec::new(), banner };
        let Some(engine) = &self.engine else { return Ok(scene) };
        for (subject, rect) in self.subjects(engine).into_iter().zip(self.rects(engine)) {
            let (image, extent) = engine.image(subject.resource)?;
            let teacher = subject.against.map(|teacher| engine.image(teacher)).transpose()?.map(|(image, _)| image);
            let content = Content {
                image,
                extent,
                srgb: teacher.is_none() && engine.sketch().is_srgb(subject.resource),
                teacher,
            };
            let label =
                subject.label.map(|text| (text, [rect.corner[0], rect.corner[1].saturating_sub(self.label_height())]));
            scene.panels.push(Panel { rect, label, content });
        }
        Ok(scene)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn panels_take_the_arrangement_that_makes_them_largest() {
        let rows = |window| arrange(window, [16, 9], 3, 22, 6).chunk_by(|a, b| a.corner[1] == b.corner[1]).count();
        assert_eq!([[1900, 400], [1280, 720], [500, 1000]].map(rows), [1, 2, 3]);
        assert_eq!(arrange([1280, 720], [1280, 720], 1, 0, 0), [Rect { corner: [0, 0], size: [1280, 720] }]);
    }

    proptest! {
        #![proptest_config(crate::properties::seeded())]

        #[test]
        fn panels_stay_inside_and_keep_their_aspect(window in [1..3000_u32, 1..3000_u32], picture in [1..4000_u32, 1..4000_u32]) {
            for Rect { corner, size } in arrange(window, picture, 3, 22, 6) {
                prop_assert!(corner[0] + size[0] <= window[0] && corner[1] + size[1] <= window[1]);
                prop_assert!((size[0] * picture[1]).abs_diff(size[1] * picture[0]) <= picture[0] + picture[1]);
            }
        }
    }
}
