//! A kernel as compiled code describes it.

use crate::diagnostic::{choices, listed};
use crate::plan::launch::{Triple, show};

/// The most bytes that any CUDA lets a kernel's parameters take.
pub(super) const PARAMETER_BYTES: usize = 32_764;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    /// It is mangled, unless the kernel is `extern "C"`.
    pub symbol: String,
    pub parameters: Vec<Parameter>,
    /// From `__launch_bounds__`.
    pub most_threads: Option<u64>,
    pub required_block: Option<Triple>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub offset: usize,
    pub bytes: usize,
    /// For a lone number, where the code says which kind it is.
    pub is_float: Option<bool>,
}

impl Entry {
    /// The kernel that `entry` names, or else the only one.
    pub fn choose<'a>(all: &'a [Self], entry: Option<&str>) -> Result<&'a Self, String> {
        if let Some(exact) = all.iter().find(|kernel| Some(&*kernel.symbol) == entry) {
            return Ok(exact);
        }
        let named: Vec<&Self> = all.iter().filter(|kernel| entry.is_none_or(|name| kernel.name() == name)).collect();
        match (&named[..], entry) {
            ([only], _) => Ok(only),
            _ if all.is_empty() => Err("the file has no kernel; a kernel is a `__global__` function".into()),
            ([], Some(name)) => {
                Err(format!("`entry`: the file has no kernel `{name}`; {}", choices(name, all.iter().map(Self::name))))
            }
            (_, Some(name)) => {
                let symbols = listed(named.iter().map(|kernel| &kernel.symbol));
                Err(format!("`entry`: several kernels are named `{name}`; give one of {symbols}"))
            }
            (_, None) => Err(format!(
                "the file has several kernels; give `entry` as one of {}",
                listed(all.iter().map(Self::name))
            )),
        }
    }

    /// As the source has it, without namespaces.
    pub fn name(&self) -> &str {
        let Some(mangled) = self.symbol.strip_prefix("_Z") else { return &self.symbol };
        let mut rest = mangled.trim_start_matches(['N', 'L']);
        let mut name = &*self.symbol;
        // Each part is its length and then its letters. Only a nested name has several.
        while let Some((digits, after)) = rest.find(|c: char| !c.is_ascii_digit()).map(|at| rest.split_at(at))
            && let Some((part, after)) = digits.parse().ok().and_then(|length| after.split_at_checked(length))
        {
            name = part;
            rest = if mangled.starts_with('N') { after } else { "" };
        }
        name
    }

    pub fn parameter_bytes(&self) -> usize {
        self.parameters.iter().map(|parameter| parameter.offset + parameter.bytes).max().unwrap_or(0)
    }

    pub fn check_block(&self, block: Triple) -> Result<(), String> {
        let threads: u64 = block.into_iter().map(u64::from).product();
        if let Some(most) = self.most_threads.filter(|&most| threads > most) {
            let block = show(block);
            return Err(format!("`block` {block} has {threads} threads; the kernel's launch bounds allow {most}"));
        }
        match self.required_block.filter(|&required| required != block) {
            Some(required) => {
                Err(format!("`block` is {}, but the kernel runs only with {}", show(block), show(required)))
            }
            None => Ok(()),
        }
    }
}
