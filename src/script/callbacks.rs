//! Calls the functions that a script has handed over, frame after frame.

use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rhai::{Dynamic, FnPtr, Map, NativeCallContext};

use super::{Script, budget, errors, values};
use crate::diagnostic::{Diagnostic, Result, Site};
use crate::files::lock;
use crate::plan::{Moment, Params, Size, Supplied, Value};

/// What all callbacks together may leave in captured variables and in `cached`.
const MOST_KEPT_BYTES: isize = 1 << 30;
/// A failure that takes this long would make the session stutter if it came in every frame.
const SLOW_FAILURE: Duration = Duration::from_millis(20);

pub struct Callback {
    function: FnPtr,
    /// Keeps the imports and constants that the script had when it handed the callback over.
    #[expect(deprecated, reason = "Rhai marks its advanced interfaces so")]
    context: rhai::NativeCallContextStore,
    site: Site,
    rest: Mutex<Option<Rest>>,
}

/// After a slow failure, the error stands for the callback for a while, or until a param changes.
struct Rest {
    error: Diagnostic,
    params: Params,
    began: Instant,
    length: Duration,
}

impl Callback {
    pub fn new(function: FnPtr, context: &NativeCallContext, site: Site) -> Self {
        #[expect(deprecated, reason = "Rhai marks its advanced interfaces so")]
        let context = context.store_data();
        Self { function, context, site, rest: Mutex::default() }
    }
}

impl Script {
    /// The value of an option at `moment`, for a pass whose output has `size`.
    pub fn supply(&self, supplied: &Supplied, moment: &Moment, size: Size) -> Result<Value> {
        let callback = match supplied {
            Supplied::Fixed(value) => return Ok(value.clone()),
            Supplied::Callback(id) => &self.callbacks[*id],
        };
        let mut rest = lock(&callback.rest);
        if let Some(rest) = rest.as_ref().filter(|it| it.params == moment.params && it.began.elapsed() < it.length) {
            return Err(rest.error.clone());
        }
        if self.kept_bytes.load(Ordering::Relaxed) > MOST_KEPT_BYTES {
            let most = MOST_KEPT_BYTES >> 20;
            let why = format!("callbacks have piled up more than {most} MiB; does a list grow in every frame?");
            return Err(callback.site.error(why));
        }
        let began = Instant::now();
        budget::start(budget::CALLBACK);
        let value = self.call(callback, moment, size);
        self.kept_bytes.fetch_add(budget::held_bytes(), Ordering::Relaxed);
        let (taken, last_rest) = (began.elapsed(), rest.take().map_or(Duration::ZERO, |rest| rest.length));
        *rest = value.as_ref().err().filter(|_| taken > SLOW_FAILURE).map(|error| Rest {
            error: error.clone(),
            params: moment.params.clone(),
            began: Instant::now(),
            length: (2 * last_rest).clamp(10 * taken, 300 * taken),
        });
        value
    }

    /// What this leaves charged to the script is what the script has kept.
    fn call(&self, callback: &Callback, moment: &Moment, size: Size) -> Result<Value> {
        #[expect(deprecated, reason = "Rhai marks its advanced interfaces so")]
        let context = callback.context.create_context(&self.engine);
        let mut result = callback.function.call_raw(&context, None, [self.frame_argument(moment, size)]);
        if result.as_ref().is_err_and(|error| errors::is_missing(error, callback.function.fn_name())) {
            // A callback that needs nothing from the frame may leave the argument out.
            result = callback.function.call_raw(&context, None, []);
        }
        let convert = || {
            let result = result.as_ref().map_err(|error| errors::explain(&self.state, error, &callback.site))?;
            values::from_dynamic(result).map_err(|why| callback.site.error(format!("the callback's result: {why}")))
        };
        budget::uncharged(convert).0
    }

    fn frame_argument(&self, moment: &Moment, size: Size) -> Dynamic {
        let plan = lock(&self.state.plan);
        let params = plan.params.iter().map(|param| {
            let value = moment.params.get(&param.name).unwrap_or(&param.default);
            (param.name.as_str().into(), values::to_dynamic(value, param.integer))
        });
        let fields: [(&str, Dynamic); 8] = [
            ("time", moment.time.into()),
            ("dt", moment.dt.into()),
            ("frame", (moment.frame as i64).into()),
            ("parameter", moment.parameter.into()),
            ("width", f64::from(size[0]).into()),
            ("height", f64::from(size[1]).into()),
            ("mouse", values::to_dynamic(&Value::vector(moment.mouse_in(size)), false)),
            ("params", params.collect::<Map>().into()),
        ];
        fields.into_iter().map(|(name, value)| (name.into(), value)).collect::<Map>().into()
    }
}
