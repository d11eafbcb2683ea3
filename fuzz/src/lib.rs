//! The bodies of the fuzz targets, which `fuzz/run` gives to libFuzzer and the tests to seeded noise.
//!
//! Each reads its bytes as choices (`input`): it builds something valid, damages that (`mutate`),
//! puts checksums right again, and panics if what the parser makes of it breaks a promise.

mod batches;
mod codecs;
mod input;
mod mutate;
mod recovery;
mod requests;
mod sasl;
mod settings;

pub use batches::batches;
pub use codecs::codecs;
pub use recovery::recovery;
pub use requests::requests;
pub use sasl::sasl;
pub use settings::settings;

/// What the parser made of an input. A target that never sees both shows little.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    Refused,
}

impl Outcome {
    fn of(is_accepted: bool) -> Self {
        if is_accepted { Self::Accepted } else { Self::Refused }
    }
}

/// Hands a body to libFuzzer. Any other build gets a stub, which is enough for the lints.
#[macro_export]
macro_rules! entry_point {
    ($body:path) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
            $body(bytes);
        });

        #[cfg(not(fuzzing))]
        fn main() -> Result<(), &'static str> {
            let _: fn(&[u8]) -> $crate::Outcome = $body;
            Err("built without libFuzzer; use fuzz/run")
        }
    };
}

/// The result of `work`, and the most bytes of Rust's heap that it held at once.
fn with_peak<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let mut result = None;
    let peak = allocation_counter::measure(|| result = Some(work())).bytes_max;
    (result.expect("it has run"), peak as usize)
}
