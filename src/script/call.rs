//! The arguments and options of one call from a script, read with errors at the right place.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::MutexGuard;

use rhai::{Array, Dynamic, FnPtr, Map, NativeCallContext};

use super::handle::Handle;
use super::state::{Callback, State};
use super::values::{describe, from_dynamic};
use super::vectors::as_list;
use crate::diagnostic::{Diagnostic, Result, Site, choices};
use crate::files::lock;
use crate::plan::{Bound, Named, Plan, Size, Supplied, Value, limits};

pub struct Call<'a> {
    pub state: &'a State,
    pub context: &'a NativeCallContext<'a>,
    pub site: Site,
    pub arguments: Vec<Dynamic>,
}

/// One argument, option or item, with the name that errors give it.
#[derive(Clone)]
pub struct Argument<'a> {
    call: &'a Call<'a>,
    name: String,
    /// The option's key, from which its line is found when that is needed.
    key: Option<String>,
    pub raw: Dynamic,
}

/// A map of options whose keys have been checked.
pub struct Options<'a>(BTreeMap<String, Argument<'a>>);

impl<'a> Call<'a> {
    pub fn plan(&self) -> MutexGuard<'_, Plan> {
        lock(&self.state.plan)
    }

    pub fn argument(&'a self, index: usize, name: &str) -> Argument<'a> {
        Argument {
            call: self,
            name: name.into(),
            key: None,
            raw: self.arguments.get(index).map(as_list).unwrap_or_default(),
        }
    }

    /// The options at `index`, which may be left out.
    pub fn options(&'a self, index: usize, keys: &[&[&str]]) -> Result<Options<'a>> {
        let options = self.argument(index, "the options");
        if options.raw.is_unit() { Ok(Options(BTreeMap::new())) } else { options.options(keys) }
    }

    /// The name of a new target or buffer.
    pub fn new_name(&self, name: String) -> Result<String> {
        if name.is_empty() || name.len() > 200 || name.contains(char::is_control) {
            return Err(self.site.error("a name must be 1 to 200 printable characters"));
        }
        if self.plan().named().any(|(known, _)| known == name) {
            return Err(self
                .site
                .error(format!("there is already a target or buffer named `{name}`; give another name")));
        }
        Ok(name)
    }
}

impl<'a> Options<'a> {
    pub fn get(&self, key: &str) -> Option<&Argument<'a>> {
        self.0.get(key)
    }

    pub fn read<T>(&self, key: &str, read: impl FnOnce(&Argument<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn or<T>(&self, key: &str, default: T, read: impl FnOnce(&Argument<'a>) -> Result<T>) -> Result<T> {
        Ok(self.read(key, read)?.unwrap_or(default))
    }

    pub fn required(&self, key: &str, call: &Call) -> Result<&Argument<'a>> {
        self.get(key).ok_or_else(|| call.site.error(format!("the option `{key}` is missing")))
    }

    /// Refuses two options together.
    pub fn exclusive(&self, first: &str, second: &str) -> Result<()> {
        match (self.get(first), self.get(second)) {
            (Some(_), Some(other)) => Err(other.site().error(format!("give `{first}` or `{second}`, not both"))),
            _ => Ok(()),
        }
    }
}

impl<'a> Argument<'a> {
    pub fn site(&self) -> Site {
        self.key.as_ref().map_or_else(|| self.call.site.clone(), |key| self.call.site.key(key))
    }

    pub fn error(&self, why: impl std::fmt::Display) -> Diagnostic {
        self.site().error(format!("{}: {why}", self.name))
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        self.error(format!("expected {what}, not {}", describe(&self.raw)))
    }

    pub fn value(&self) -> Result<Value> {
        from_dynamic(&self.raw).map_err(|why| self.error(why))
    }

    pub fn convert<T>(&self, convert: impl FnOnce(&Value) -> Result<T, String>) -> Result<T> {
        convert(&self.value()?).map_err(|why| self.error(why))
    }

    pub fn number(&self) -> Result<f64> {
        self.convert(Value::number)
    }

    pub fn positive(&self) -> Result<f64> {
        let number = self.number()?;
        if number > 0.0 { Ok(number) } else { Err(self.expected("a number above 0")) }
    }

    pub fn integer(&self, least: u32, most: u32) -> Result<u32> {
        self.convert(|value| value.integer(least, most))
    }

    pub fn floats<const N: usize>(&self) -> Result<[f32; N]> {
        self.convert(Value::floats)
    }

    pub fn size(&self) -> Result<Size> {
        let sides = self.list().ok().and_then(|items| <[Argument; 2]>::try_from(items).ok());
        let [width, height] = sides.ok_or_else(|| self.expected("[width, height]"))?;
        let size = [width.integer(1, u32::MAX)?, height.integer(1, u32::MAX)?];
        limits::check_image(size).map(|()| size).map_err(|why| self.error(why))
    }

    pub fn flag(&self) -> Result<bool> {
        self.raw.as_bool().map_err(|_| self.expected("true or false"))
    }

    pub fn text(&self) -> Result<String> {
        self.raw.clone().into_string().map_err(|_| self.expected("text in quotes"))
    }

    /// A name that GLSL accepts.
    pub fn identifier(&self, name: &str) -> Result<String> {
        let word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !word || name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(self.error(format!("`{name}` must be letters, digits and `_`, and not start with a digit")));
        }
        Ok(name.into())
    }

    pub fn choice<T: Named>(&self) -> Result<T> {
        T::parse(&self.text()?).map_err(|why| self.error(why))
    }

    /// Relative to the script that holds the call.
    pub fn path(&self) -> Result<PathBuf> {
        Ok(self.call.state.files.locate(&self.call.site.source.path, &self.text()?))
    }

    pub fn list(&self) -> Result<Vec<Argument<'a>>> {
        let items = self.raw.read_lock::<Array>().ok_or_else(|| self.expected("a list"))?;
        let item = |raw: &Dynamic| Argument {
            call: self.call,
            name: self.name.clone(),
            key: self.key.clone(),
            raw: as_list(raw),
        };
        Ok(items.iter().map(item).collect())
    }

    /// A list, or one item standing for a list of one.
    pub fn one_or_more(&self) -> Vec<Argument<'a>> {
        self.list().unwrap_or_else(|_| vec![self.clone()])
    }

    pub fn map(&self) -> Result<BTreeMap<String, Argument<'a>>> {
        let map = self.raw.read_lock::<Map>().ok_or_else(|| self.expected("a map, #{ … }"))?;
        let entry = |(key, raw): (&rhai::Identifier, &Dynamic)| {
            let name = format!("`{key}`");
            let key = key.to_string();
            (key.clone(), Argument { call: self.call, name, key: Some(key), raw: as_list(raw) })
        };
        Ok(map.iter().map(entry).collect())
    }

    /// Reads each value of a map.
    pub fn entries<T>(&self, read: impl Fn(&str, &Argument<'a>) -> Result<T>) -> Result<BTreeMap<String, T>> {
        self.map()?.into_iter().map(|(key, item)| read(&key, &item).map(|value| (key, value))).collect()
    }

    pub fn options(&self, keys: &[&[&str]]) -> Result<Options<'a>> {
        let map = self.map()?;
        let keys = keys.concat();
        match map.iter().find(|(key, _)| !keys.contains(&key.as_str())) {
            Some((key, option)) => Err(option.site().error(format!("unknown option `{key}`; {}", choices(key, keys)))),
            None => Ok(Options(map)),
        }
    }

    pub fn handle(&self) -> Option<Handle> {
        self.raw.read_lock::<Handle>().map(|handle| *handle)
    }

    /// Reads a declaration that `pick` accepts.
    pub fn declared<T>(&self, what: &str, pick: impl FnOnce(Handle, &Plan) -> Option<T>) -> Result<T> {
        let picked = self.handle().and_then(|handle| pick(handle, &self.call.plan()));
        picked.ok_or_else(|| self.expected(what))
    }

    pub fn bound(&self) -> Result<Bound> {
        self.declared("a target, image, buffer or scene", Handle::bound)
    }

    pub fn supplied(&self) -> Result<Supplied> {
        let Some(function) = self.raw.clone().try_cast::<FnPtr>() else { return self.value().map(Supplied::Fixed) };
        let mut callbacks = lock(&self.call.state.callbacks);
        let callbacks = callbacks.as_mut().ok_or_else(|| self.error("a callback cannot declare anything"))?;
        callbacks.push(Callback::new(function, self.call.context, self.site()));
        Ok(Supplied::Callback(callbacks.len() - 1))
    }

    /// A callback, or a value that passes `check` now.
    pub fn supplied_as<T>(&self, check: impl FnOnce(&Value) -> Result<T, String>) -> Result<Supplied> {
        if !self.raw.is_fnptr() {
            self.convert(check)?;
        }
        self.supplied()
    }
}
