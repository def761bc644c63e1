//! Cameras, and scenes for ray tracing.

use glam::{Mat4, Quat, Vec3};

use super::{Orbit, Size, Value};
use crate::diagnostic::Site;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    pub eye: Vec3,
    pub at: Vec3,
    pub up: Vec3,
    /// Vertical, in degrees.
    pub fov: f32,
    pub near: Option<f32>,
    pub far: Option<f32>,
}

impl Camera {
    pub const MEMBERS: [&str; 4] = ["view", "projection", "view_projection", "eye"];

    /// Where the mouse has moved it.
    pub fn orbited(self, orbit: Orbit) -> Self {
        let up = self.up.normalize();
        let offset = self.eye - self.at;
        let from_pole = offset.angle_between(up);
        // Stop short of the poles, where the view would flip.
        let tilt = (from_pole - orbit.pitch).clamp(from_pole.min(0.02), from_pole.max(3.12)) - from_pole;
        let turn = Quat::from_axis_angle(up, orbit.yaw) * Quat::from_axis_angle(up.cross(offset).normalize(), tilt);
        let offset = turn * offset * orbit.zoom.exp();
        Self { eye: self.at + offset, up, ..self }
    }

    /// The near and the far plane, which by default follow the distance.
    pub fn depth_range(&self) -> [f32; 2] {
        let distance = self.eye.distance(self.at);
        [self.near.unwrap_or(distance / 100.0), self.far.unwrap_or(distance * 1000.0)]
    }

    pub fn view(&self) -> Mat4 {
        glam::camera::rh::view::look_at_mat4(self.eye, self.at, self.up)
    }

    /// The values of `MEMBERS`.
    pub fn members(&self, orbit: Orbit, [width, height]: Size) -> [Value; 4] {
        let camera = self.orbited(orbit);
        let view = camera.view();
        let [near, far] = camera.depth_range();
        let aspect = width as f32 / height as f32;
        let projection = glam::camera::rh::proj::vulkan::perspective(self.fov.to_radians(), aspect, near, far);
        let [view, projection, both] = [view, projection, projection * view].map(Value::matrix);
        [view, projection, both, Value::vector(camera.eye.to_array())]
    }

    /// Without a camera, −1…1 in x and y fills the target with y up, and +z is nearest.
    pub fn flat() -> Mat4 {
        Mat4::from_translation(Vec3::Z * 0.5) * Mat4::from_scale(Vec3::new(1.0, -1.0, -0.05))
    }
}

#[derive(Clone, Debug)]
pub struct Scene {
    /// The buffer that holds three vertices for each triangle, in world space, one mesh after another.
    pub vertices: usize,
    /// The number of triangles in each mesh.
    pub triangles: Vec<u32>,
    pub site: Site,
}
