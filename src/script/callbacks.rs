//! Calls the functions that a script has handed over, frame after frame.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rhai::{Dynamic, Map};

use super::hints::FRAME_FIELDS;
use super::state::{Backoff, Callback};
use super::{Script, budget, cuda, errors, values};
use crate::diagnostic::Result;
use crate::files::lock;
use crate::plan::{Arg, Args, FrameInputs, Size, Supplied, Value};

/// What all callbacks together may leave in captured variables and in `cached`.
const MAX_KEPT_BYTES: isize = 1 << 30;
/// A failure that takes this long would make the session stutter if it came in every frame.
const SLOW_FAILURE: Duration = Duration::from_millis(20);

impl Script {
    /// The value of an option at `frame_inputs`, for a pass whose output has `size`.
    pub fn supply(&self, supplied: &Supplied, frame_inputs: &FrameInputs, size: Size) -> Result<Value> {
        match supplied {
            Supplied::Fixed(value) => Ok(value.clone()),
            Supplied::Callback(id) => self.ask(&self.callbacks[*id], frame_inputs, size, values::from_dynamic),
        }
    }

    /// The same for `args`, which may hold resources.
    pub fn supply_args(&self, args: &Args, frame_inputs: &FrameInputs, size: Size) -> Result<Vec<Arg>> {
        let convert = |list: &Dynamic| cuda::args_of(list, &lock(&self.state.plan));
        match args {
            Args::Fixed(args) => Ok(args.clone()),
            Args::Callback(id) => self.ask(&self.callbacks[*id], frame_inputs, size, convert),
        }
    }

    fn ask<T>(
        &self,
        callback: &Callback,
        frame_inputs: &FrameInputs,
        size: Size,
        convert: impl FnOnce(&Dynamic) -> Result<T, String>,
    ) -> Result<T> {
        let mut backoff = lock(&callback.backoff);
        if let Some(backoff) =
            backoff.as_ref().filter(|it| it.params == frame_inputs.params && it.began.elapsed() < it.length)
        {
            return Err(backoff.error.clone());
        }
        if self.kept_bytes.load(Ordering::Relaxed) > MAX_KEPT_BYTES {
            let most = MAX_KEPT_BYTES >> 20;
            let why = format!("callbacks have piled up more than {most} MiB; does a list grow in every frame?");
            return Err(callback.site.error(why));
        }
        let began = Instant::now();
        budget::start(budget::CALLBACK);
        let value = self.call(callback, frame_inputs, size, convert);
        self.kept_bytes.fetch_add(budget::held_bytes(), Ordering::Relaxed);
        let taken = began.elapsed();
        let last_length = backoff.take().map_or(Duration::ZERO, |backoff| backoff.length);
        *backoff = value.as_ref().err().filter(|_| taken > SLOW_FAILURE).map(|error| Backoff {
            error: error.clone(),
            params: frame_inputs.params.clone(),
            began: Instant::now(),
            length: (2 * last_length).clamp(10 * taken, 300 * taken),
        });
        value
    }

    /// Converting the result is not charged to the script, so the memory left charged is what the callback has kept.
    fn call<T>(
        &self,
        callback: &Callback,
        frame_inputs: &FrameInputs,
        size: Size,
        convert: impl FnOnce(&Dynamic) -> Result<T, String>,
    ) -> Result<T> {
        #[expect(deprecated, reason = "Rhai marks its advanced interfaces so")]
        let context = callback.context.create_context(&self.engine);
        let mut result = callback.function.call_raw(&context, None, [self.frame_argument(frame_inputs, size)]);
        if result.as_ref().is_err_and(|error| errors::is_missing(error, callback.function.fn_name())) {
            // A callback that needs nothing from the frame may leave the argument out.
            result = callback.function.call_raw(&context, None, []);
        }
        let converted = || {
            let result = result.as_ref().map_err(|error| errors::explain(&self.state, error, &callback.site))?;
            convert(result).map_err(|why| callback.site.error(format!("the callback's result: {why}")))
        };
        budget::uncharged(converted).0
    }

    fn frame_argument(&self, frame_inputs: &FrameInputs, size: Size) -> Dynamic {
        let plan = lock(&self.state.plan);
        let params = plan.params.iter().map(|param| {
            let value = frame_inputs.params.get(&param.name).unwrap_or(&param.default);
            (param.name.as_str().into(), values::to_dynamic(value, param.integer))
        });
        let values: [Dynamic; FRAME_FIELDS.len()] = [
            frame_inputs.time.into(),
            frame_inputs.dt.into(),
            (frame_inputs.frame as i64).into(),
            frame_inputs.parameter.into(),
            f64::from(size[0]).into(),
            f64::from(size[1]).into(),
            values::to_dynamic(&Value::vector(frame_inputs.mouse_in(size)), false),
            params.collect::<Map>().into(),
        ];
        FRAME_FIELDS.into_iter().map(Into::into).zip(values).collect::<Map>().into()
    }
}
