//! The `pupil` program.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod alsa_stubs;

fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    alsa_stubs::bind();
    pupil::main()
}
