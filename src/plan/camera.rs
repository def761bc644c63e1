//! Cameras.

use glam::camera::rh::proj;
use glam::{Mat4, Quat, Vec3};

use super::{Orbit, Size, Supplied, Value, named_enum};
use crate::diagnostic::Site;

named_enum!(CameraOption {
    Eye = "eye",
    At = "at",
    Up = "up",
    Fov = "fov",
    Orthographic = "orthographic",
    Near = "near",
    Far = "far",
});

/// A camera as the script declares it.
#[derive(Clone, Debug)]
pub struct CameraRig {
    /// With the options that are constants.
    pub fixed: Camera,
    pub callbacks: Vec<(CameraOption, Supplied)>,
    pub site: Site,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    pub eye: Vec3,
    pub at: Vec3,
    pub up: Vec3,
    /// Vertical, in degrees.
    pub fov: f32,
    /// The height of the view in the world's units, in the place of `fov`.
    pub orthographic: Option<f32>,
    pub near: Option<f32>,
    pub far: Option<f32>,
    /// Whether the mouse moves it.
    pub orbits: bool,
}

impl Camera {
    pub const MEMBERS: [&str; 4] = ["view", "projection", "view_projection", "eye"];
    pub const DEFAULT: Self = Self {
        eye: Vec3::new(0.0, 0.0, 4.0),
        at: Vec3::ZERO,
        up: Vec3::Y,
        fov: 45.0,
        orthographic: None,
        near: None,
        far: None,
        orbits: true,
    };

    pub fn set(&mut self, option: CameraOption, value: &Value) -> Result<(), String> {
        let positive = || match value.number()? {
            number if number > 0.0 => Ok(number as f32),
            _ => Err(format!("expected a number above 0, not {}", value.describe())),
        };
        match option {
            CameraOption::Eye => self.eye = value.floats()?.into(),
            CameraOption::At => self.at = value.floats()?.into(),
            CameraOption::Up => self.up = value.floats()?.into(),
            CameraOption::Fov if positive()? >= 180.0 => {
                return Err(format!("expected an angle below 180 degrees, not {}", value.describe()));
            }
            CameraOption::Fov => self.fov = positive()?,
            CameraOption::Orthographic => self.orthographic = Some(positive()?),
            CameraOption::Near => self.near = Some(positive()?),
            CameraOption::Far => self.far = Some(positive()?),
        }
        Ok(())
    }

    /// Checks the options against each other. `site` is its declaration.
    pub fn check(&self, site: &Site) -> crate::diagnostic::Result<()> {
        if self.up.cross(self.eye - self.at).try_normalize().is_none() {
            return Err(site.error("`eye` must differ from `at`, and the line between them must not run along `up`"));
        }
        if self.near.zip(self.far).is_some_and(|(near, far)| near >= far) {
            return Err(site.key("far").error("`far` must be beyond `near`"));
        }
        Ok(())
    }

    /// Where the mouse has moved it.
    pub fn orbited(self, orbit: Orbit) -> Self {
        let orbit = if self.orbits { orbit } else { Orbit::default() };
        let up = self.up.normalize();
        let offset = self.eye - self.at;
        let from_pole = offset.angle_between(up);
        // Stop short of the poles, where the view would flip.
        let tilt = (from_pole - orbit.pitch).clamp(from_pole.min(0.02), from_pole.max(3.12)) - from_pole;
        let turn = Quat::from_axis_angle(up, orbit.yaw) * Quat::from_axis_angle(up.cross(offset).normalize(), tilt);
        let offset = turn * offset;
        let zoom = orbit.zoom.exp();
        match self.orthographic {
            Some(height) => Self { eye: self.at + offset, up, orthographic: Some(height * zoom), ..self },
            None => Self { eye: self.at + offset * zoom, up, ..self },
        }
    }

    /// The near and the far plane, which by default follow the distance.
    pub fn depth_range(&self) -> [f32; 2] {
        let distance = self.eye.distance(self.at);
        [self.near.unwrap_or(distance / 100.0), self.far.unwrap_or(distance * 1000.0)]
    }

    pub fn view(&self) -> Mat4 {
        glam::camera::rh::view::look_at_mat4(self.eye, self.at, self.up)
    }

    /// To Vulkan's clip space, or with `is_opengl` to OpenGL's.
    pub fn projection(&self, [width, height]: Size, is_opengl: bool) -> Mat4 {
        let [near, far] = self.depth_range();
        let aspect = width as f32 / height as f32;
        let Some(height) = self.orthographic else {
            let perspective = if is_opengl { proj::opengl::perspective } else { proj::vulkan::perspective };
            return perspective(self.fov.to_radians(), aspect, near, far);
        };
        let orthographic = if is_opengl { proj::opengl::orthographic } else { proj::vulkan::orthographic };
        let top = height / 2.0;
        orthographic(-top * aspect, top * aspect, -top, top, near, far)
    }

    /// The values of `MEMBERS`.
    pub fn members(&self, orbit: Orbit, size: Size) -> [Value; 4] {
        let camera = self.orbited(orbit);
        let view = camera.view();
        let projection = camera.projection(size, false);
        let [view, projection, both] = [view, projection, projection * view].map(Value::matrix);
        [view, projection, both, Value::vector(camera.eye.to_array())]
    }

    /// Without a camera, −1…1 in x and y fills the target with y up, and +z is nearest.
    pub fn flat() -> Mat4 {
        Mat4::from_translation(Vec3::Z * 0.5) * Mat4::from_scale(Vec3::new(1.0, -1.0, -0.05))
    }
}
