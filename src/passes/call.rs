//! One pass in one frame, as its callbacks see it.

use crate::diagnostic::Result;
use crate::plan::limits::DeviceLimits;
use crate::plan::{Camera, CameraRig, FrameInputs, Named, Pass, Plan, Size, Sizes, Supplied, Value};
use crate::script::Script;

pub struct PassCall<'a> {
    pub script: &'a Script,
    pub plan: &'a Plan,
    pub limits: &'a DeviceLimits,
    pub pass: &'a Pass,
    pub inputs: std::borrow::Cow<'a, FrameInputs>,
    pub sizes: &'a Sizes,
    /// The size that the callbacks and the built-in `resolution` see.
    pub resolution: Size,
}

impl PassCall<'_> {
    /// A constant, or what a callback gives now.
    pub fn value(&self, supplied: &Supplied) -> Result<Value> {
        self.script.supply(supplied, &self.inputs, self.resolution)
    }

    /// The camera with this index as its callbacks place it now, for a picture of `size`.
    pub fn camera(&self, id: usize, size: Size) -> Result<Camera> {
        let CameraRig { fixed, callbacks, site } = &self.plan.cameras[id];
        let mut camera = *fixed;
        for (option, supplied) in callbacks {
            let value = self.script.supply(supplied, &self.inputs, size)?;
            let key = option.name();
            camera.set(*option, &value).map_err(|why| site.key(key).error(format!("`{key}`: {why}")))?;
        }
        camera.check(site).map(|()| camera)
    }

    /// The option `key`, if the script gives it, converted by `read`.
    pub fn option<T>(
        &self,
        key: &str,
        supplied: &Option<Supplied>,
        read: impl FnOnce(&Value) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let Some(supplied) = supplied else { return Ok(None) };
        let converted = read(&self.value(supplied)?);
        converted.map(Some).map_err(|why| self.pass.site.key(key).error(format!("`{key}`: {why}")))
    }
}
