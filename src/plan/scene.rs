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

    /// The values of `MEMBERS`.
    pub fn members(&self, orbit: Orbit, [width, height]: Size) -> [Value; 4] {
        let up = self.up.normalize();
        let offset = self.eye - self.at;
        let from_pole = offset.angle_between(up);
        // Stop short of the poles, where the view would flip.
        let tilt = (from_pole - orbit.pitch).clamp(from_pole.min(0.02), from_pole.max(3.12)) - from_pole;
        let turn = Quat::from_axis_angle(up, orbit.yaw) * Quat::from_axis_angle(up.cross(offset).normalize(), tilt);
        let offset = turn * offset * orbit.zoom.exp();
        let view = glam::camera::rh::view::look_at_mat4(self.at + offset, self.at, up);
        let near = self.near.unwrap_or(offset.length() / 100.0);
        let far = self.far.unwrap_or(offset.length() * 1000.0);
        let aspect = width as f32 / height as f32;
        let projection = glam::camera::rh::proj::vulkan::perspective(self.fov.to_radians(), aspect, near, far);
        let [view, projection, both] = [view, projection, projection * view].map(Value::matrix);
        [view, projection, both, Value::vector((self.at + offset).to_array())]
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
