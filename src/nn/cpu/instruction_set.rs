//! Chooses the instruction set at run time.

use std::sync::LazyLock;

use pulp::{Arch, Simd, WithSimd};

/// Work on rows of `V` vectors.
pub trait SimdKernel {
    fn run<S: Simd, const V: usize>(self, simd: S);
}

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet(Arch);

impl InstructionSet {
    /// Lists them from the widest down to scalar arithmetic.
    pub fn available() -> Vec<Self> {
        let mut all = vec![Arch::new()];
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        all.extend(pulp::x86::V3::try_new().map(Arch::V3));
        all.push(Arch::Scalar);
        all.dedup_by_key(|arch| Self(*arch).name());
        all.into_iter().map(Self).collect()
    }

    /// The widest one. AVX-512 is skipped where `PUPIL_NO_AVX512` is set.
    pub fn chosen() -> Self {
        static CHOSEN: LazyLock<InstructionSet> = LazyLock::new(|| {
            let capped = std::env::var_os("PUPIL_NO_AVX512").is_some_and(|value| !value.is_empty() && value != "0");
            let allowed = |vectors: &InstructionSet| !capped || vectors.name() != "avx512";
            InstructionSet::available().into_iter().find(allowed).unwrap_or(InstructionSet(Arch::Scalar))
        });
        *CHOSEN
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Arch::V4(_) => "avx512",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Arch::V3(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Arch::Neon(_) => "neon",
            _ => "none",
        }
    }

    pub(super) fn run(self, kernel: impl SimdKernel) {
        self.0.dispatch(Blocked(kernel));
    }
}

struct Blocked<K>(K);

impl<K: SimdKernel> WithSimd for Blocked<K> {
    type Output = ();

    /// A product keeps four rows of sums, which take half of the registers.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::REGISTER_COUNT >= 32 } { self.0.run::<S, 4>(simd) } else { self.0.run::<S, 2>(simd) }
    }
}
