//! Scenes for ray tracing.

use crate::diagnostic::Site;

#[derive(Clone, Debug)]
pub struct Scene {
    /// The buffer that holds three vertices for each triangle, in world space, one mesh after another.
    pub vertices: usize,
    /// The number of triangles in each mesh.
    pub triangles: Vec<u32>,
    pub site: Site,
}
